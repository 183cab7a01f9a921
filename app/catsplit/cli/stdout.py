"""Results on standard output: exact bytes, unless a terminal would act on them."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

from catsplit.core.text import printable
from catsplit.engines import is_submitted
from catsplit.storage.local import PIPE_SIZE, enlarge_pipe


class _ReaderGone(BaseException):
    """The pipe is closed. Unlike a BrokenPipeError, this is not taken for a lost connection to Spark."""


@contextmanager
def standard_output() -> Iterator[Callable[[bytes | memoryview], None]]:
    enlarge_pipe(sys.stdout.fileno())
    with open(sys.stdout.fileno(), "wb", PIPE_SIZE, closefd=False) as stream:
        try:
            yield partial(_write, stream, _is_terminal())
        except _ReaderGone:
            raise BrokenPipeError from None


def _write(stream: BinaryIO, is_terminal: bool, lines: bytes | memoryview) -> None:
    if is_terminal:
        rows = bytes(lines).decode(errors="backslashreplace").split("\n")
        lines = "\n".join("\t".join(map(printable, row.split("\t"))) for row in rows).encode()
    try:
        stream.write(lines)
        if is_terminal:
            stream.flush()
    except BrokenPipeError:
        raise _ReaderGone from None


def _is_terminal() -> bool:
    if not is_submitted():
        return sys.stdout.isatty()
    from catsplit.engines.spark.stderr import is_terminal

    return is_terminal(1)
