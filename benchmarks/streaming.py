"""`stream` beside a shell pipeline, and MapReduce beside a plain pool: benchmarks/run.sh streaming [CASE...]"""

import argparse
import shlex
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from generate import Shape, generate
from measure import CATSPLIT, ENVIRONMENT, PYTHON, ROOT, SPARK_SUBMIT, Contender, race

MAPPER, REDUCER = ROOT / "examples/mapper.py", ROOT / "examples/reducer.py"
JOBS = Path(__file__).with_name("peers") / "mapreduce_jobs.py"
# awk is quick, so these two cases time the shuffle.
SUM = """awk -F'\\t' '$1 != key {if (n) print key "\\t" n; key = $1 ""; n = 0} {n++} END {print key "\\t" n}'"""
CASES = ("wordcount", "few-keys", "distinct-keys", "lines", "files")


def checker(output: Path, expected: Counter[bytes]) -> Callable[[], None]:
    wanted = sorted(b"%s\t%d" % pair for pair in expected.items())

    def check() -> None:
        files = output.glob("part-*") if output.is_dir() else [output]
        lines = sorted(line for file in files for line in file.read_bytes().splitlines())
        assert lines == wanted

    return check


def race_scripts(case: str, folder: Path, rows: int, runs: int, with_spark: bool) -> None:
    data, output = folder / "input.txt", folder / "out"
    generate(data, Shape(rows=rows, titles_only=case == "wordcount"))
    with data.open("rb") as lines:
        if case == "wordcount":
            mapper, reducer = (shlex.join([sys.executable, str(script)]) for script in (MAPPER, REDUCER))
            expected = Counter(word for line in lines for word in line.split())
        else:
            field = int(case == "distinct-keys")
            mapper, reducer = f"cut -f{field + 1}-", SUM
            expected = Counter(line.split(b"\t")[field] for line in lines)
    check, job = checker(output, expected), [data, "-o", output, "--mapper", mapper, "--reducer", reducer]
    pipeline = f"cat {shlex.quote(str(data))} | {mapper} | LC_ALL=C sort | {reducer} > {shlex.quote(str(output))}"
    contenders = [
        Contender("stream --reducers 2", [*CATSPLIT, "stream", *job, "--reducers", 2], check),
        Contender("stream", [*CATSPLIT, "stream", *job], check),
        Contender("pipeline with LC_ALL=C sort", pipeline, check),
    ]
    if with_spark:
        contenders.append(Contender("Spark", [*SPARK_SUBMIT, ROOT / "app/stream.py", *job, "--reducers", 2], check))
    race(f"{case}: {rows:,} lines, {data.stat().st_size / 1e6:.0f} MB", contenders, output, runs)


def race_functions(case: str, folder: Path, rows: int, runs: int) -> None:
    inputs, output, expected = folder / "inputs", folder / "out", Counter[bytes]()
    inputs.mkdir()
    for number in range(4):
        generate(path := inputs / f"{number}.txt", Shape(rows=rows // 4, titles_only=True))
        expected.update(path.read_bytes().split())
    python, check = [*PYTHON, JOBS], checker(output, expected)
    names = {"catsplit": "MapReduce", "combiner": "MapReduce with a combiner", "pool": "multiprocessing.Pool"}
    contenders = [Contender(name, [*python, runner, case, inputs, output], check) for runner, name in names.items()]
    race(f"word count of {rows:,} lines, with the {case} as inputs", contenders, output, runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument("--rows", type=int, default=4_000_000, help="MapReduce gets a quarter of them")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--spark", action="store_true", help="also run stream under spark-submit")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    ENVIRONMENT.pop("PYTHONUNBUFFERED", None)  # it would slow the pipeline's scripts only
    for case in options.cases or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            if case in ("lines", "files"):
                race_functions(case, Path(scratch), options.rows // 4, options.runs)
            else:
                race_scripts(case, Path(scratch), options.rows, options.runs, options.spark)
