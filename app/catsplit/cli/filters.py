"""`catsplit map JOB` and `catsplit reduce JOB`."""

from functools import partial
from typing import Any

from catsplit.cli import counts, options, split
from catsplit.cli.stdout import standard_output

_SUMMARIES = {
    "map": "a job's mapper, from standard input to standard output",
    "reduce": "a job's reducer, from standard input to standard output or a folder",
}
_EXAMPLES = {
    "split": "cat *.txt | catsplit map split | sort | catsplit reduce split -o out",
    "wordcount": "cat *.txt | catsplit map wordcount --lower | sort | catsplit reduce wordcount --top 20",
    "count": "cat *.log | catsplit map count --field 7 | sort | catsplit reduce count",
}


def add_parsers(commands: options.Commands) -> None:
    for step, summary in _SUMMARIES.items():
        parser = options.add_command(commands, step, run, summary, "JOB", "\n".join(_EXAMPLES.values()))
        jobs = parser.add_subparsers(metavar="JOB", required=True, parser_class=options.Parser)
        for job, example in _EXAMPLES.items():
            meaning = f"the {step} step of {job}"
            parser = options.add_command(jobs, job, partial(run, step, job), meaning, "<INPUT", example)
            parser.prog = f"catsplit {step} {job}"
            (_add_mapping if step == "map" else _add_reducing)(parser, job)
            options.add_running(parser, on_spark=False)


def _add_mapping(parser: options.Parser, job: str) -> None:
    if job == "split":
        reading = parser.add_argument_group("reading")
        split.add_key_options(reading)
        options.add_dialect(reading)
        options.add_reading(reading)
        _add_max_categories(reading)
    else:
        counts.add_counting(parser, job)
        parser.add_argument_group("limits").add_argument("--max-rejects", metavar="N|P%", help="fail above this many")


def _add_reducing(parser: options.Parser, job: str) -> None:
    if job == "split":
        options.add_output(parser.add_argument_group("output"), "a folder for OUT/KEY.txt (default: standard output)")
    else:
        counts.add_results(parser)
    limits = parser.add_argument_group("limits")
    options.add_reject_limits(limits)
    options.add_max_line_size(limits)
    if job == "split":
        _add_max_categories(limits)


def _add_max_categories(group: options.Group) -> None:
    group.add_argument("--max-categories", type=int, metavar="N", help="refuse more keys (default: 200000)")


def run(step: str, job: str, **given: Any) -> None:
    from catsplit.jobs.filters.count_steps import map_counts, reduce_counts
    from catsplit.jobs.filters.map_split import map_split
    from catsplit.jobs.filters.reduce_split import reduce_split
    from catsplit.storage.local import enlarge_pipe

    enlarge_pipe(0)
    with standard_output() as write:
        if job == "split":
            (map_split if step == "map" else reduce_split)(write, **given)
        else:
            (map_counts if step == "map" else reduce_counts)(job, write, **given)
