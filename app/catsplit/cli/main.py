"""The `catsplit` command, and what the launchers for spark-submit call.

Most imports are inside functions, because Ctrl-C gives a traceback until `main` has begun.
"""

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from catsplit.core.version import VERSION

if TYPE_CHECKING:
    from catsplit.cli.options import Parser


def main(*command: str) -> NoReturn:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # there is nothing to clear up yet
    if sys.getfilesystemencoding() != "utf-8":  # file names are made from keys, which may be any text
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    _fill_closed_descriptors()
    gc.set_threshold(100_000)  # imports and manifests make many objects and few cycles
    try:
        options = vars(build_parser().parse_args([*command, *sys.argv[1:]]))
        from catsplit.cli.failures import run_command

        # No job multiplies large matrices, and starting these threads is a good part of a short run.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        _allow_many_open_files()
        sys.exit(run_command(**options))
    finally:
        _drop_unwritable_output()


def build_parser() -> "Parser":
    from catsplit.cli import counts, filters, merge, report, split, stream, topics, verify
    from catsplit.cli.options import Parser

    parser = Parser(
        prog="catsplit",
        description="Split a huge delimited dump by category, then count and mine it, in-process or on Spark.",
        epilog="example:\n  catsplit split dump.tsv -o out\n\n'catsplit COMMAND --help' gives a command's options.",
    )
    parser.add_argument("--version", action="version", version=f"catsplit {VERSION}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True, parser_class=Parser)
    # Each imports its job only when it runs.
    for module in (split, verify, merge, counts, topics, report, stream, filters):
        module.add_parsers(commands)
    return parser


def _fill_closed_descriptors() -> None:
    """Otherwise a data file would get descriptor 1 or 2, and whatever a library prints would end up in it."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            _point_at_null(descriptor)  # write-only, so that a closed input is an error and not an empty file
            setattr(sys, name, open(descriptor, "w" if descriptor else "r", errors="replace", closefd=False))  # noqa: SIM115


def _drop_unwritable_output() -> None:
    """Otherwise Python complains as it exits, and changes the status to 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            _point_at_null(stream.fileno())


def _point_at_null(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    os.set_inheritable(descriptor, True)


def _allow_many_open_files() -> None:
    """A split is quicker if its files can stay open."""
    import fcntl
    import resource

    with suppress(ValueError, OSError):
        hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit := min(hard_limit % 2**63, 1 << 16), hard_limit))
        # Once there are threads, Linux stops them for 10 ms each time that it doubles its table of descriptors.
        os.close(fcntl.fcntl(2, fcntl.F_DUPFD, limit - 1))
