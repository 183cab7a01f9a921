"""Every job through every interface, at growing sizes: benchmarks/run.sh routes [JOB...] [--rows N...]"""

import argparse
import hashlib
import shlex
import shutil
import tempfile
from functools import partial
from pathlib import Path

from generate import Shape, generate
from measure import CATSPLIT, PYTHON, ROOT, SPARK_SUBMIT, Contender, measure, race

JOBS: dict[str, dict[str, object]] = {
    "split": {},
    "wordcount": {"field": 4},
    "count": {"field": 3},
    "stream": {"mapper": "cut -f 1,3", "reducer": "uniq -c", "reducers": 2},
    "topics": {},
}


def commands(job: str, source: Path, output: Path) -> dict[str, list[object] | str]:
    options = ["-o", str(output), *(f"--{name}={value}" for name, value in JOBS[job].items())]
    call = f"import catsplit; catsplit.{job}({str(source)!r}, {str(output)!r}, **{JOBS[job]})"
    cat, catsplit = f"cat {shlex.quote(str(source))}", shlex.join(CATSPLIT)
    routes: dict[str, list[object] | str] = {
        "command": [*CATSPLIT, job, source, *options],
        "Python": [*PYTHON, "-c", call],
        "spark-submit": [*SPARK_SUBMIT, ROOT / "app" / f"{job}.py", source, *options],
    }
    return routes if source.is_dir() else routes | {"pipe": f"{cat} | {catsplit} {job} - {shlex.join(options)}"}


def check_agrees(output: Path, digests: set[bytes]) -> None:
    """Every interface must write the same files. The manifest names the engine."""
    digest = hashlib.sha256()
    for path in sorted(output.rglob("*")):
        if path.is_file() and path.name != "_manifest.json":
            digest.update(bytes(path) + path.read_bytes())
    digests.add(digest.digest())
    assert len(digests) == 1, "the outputs differ"


def run(jobs: list[str], rows: int, runs: int, folder: Path) -> None:
    dump, categories, output = folder / "dump.tsv", folder / "categories", folder / "out"
    generate(dump, Shape(rows, keys=2000, zipf=0.8, words=9, seed=7))  # unlike the other benchmarks' dumps
    for job in jobs:
        if job == "topics":
            measure([*CATSPLIT, "split", dump, "-o", categories])
        routes = commands(job, categories if job == "topics" else dump, output)
        check = partial(check_agrees, output, set())
        title = f"{job}: {rows:,} rows, {dump.stat().st_size / 1e6:.0f} MB"
        race(title, [Contender(name, command, check) for name, command in routes.items()], output, runs)
        shutil.rmtree(categories, ignore_errors=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(JOBS)} (default: all)")
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 1_000_000, 10_000_000])
    parser.add_argument("--runs", type=int, default=1, help="times to repeat a short run")
    options = parser.parse_args()
    for rows in options.rows:
        with tempfile.TemporaryDirectory(prefix="catsplit-benchmark-") as folder:
            run(options.jobs or list(JOBS), rows, options.runs, Path(folder))
