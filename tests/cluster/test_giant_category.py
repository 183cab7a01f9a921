"""No step falls to one task, by Spark's own metrics, when one key has 90% of the rows of one quoted file."""

import json
import statistics
import sys
from collections import defaultdict
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from commands import ROOT

from .spark import submit

ROWS, TASKS = 400_000, 8
OWN_PYTHON = SimpleNamespace(conf={}, env={"PYSPARK_PYTHON": sys.executable})


@pytest.mark.parametrize("options", [["--max-file-size", "4MB"], ["--format", "parquet"]], ids=" ".join)
def test_no_task_handles_over_twice_the_mean(options, standalone, tmp_path, out):
    rows = (f'{n % 997 if n % 10 == 0 else "giant"},{n},"one, two\nand {n:060}"\n' for n in range(ROWS))
    (path := tmp_path / "dump.csv").write_text("kind,id,title\n" + "".join(rows))
    conf = {
        "spark.default.parallelism": str(TASKS),
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": tmp_path.as_uri(),
        "spark.eventLog.compress": "false",
        "spark.eventLog.rolling.enabled": "false",
    }
    submit([ROOT / "app/split.py", path, "-o", out, *options], standalone, OWN_PYTHON, conf=conf, timeout=600)

    written, read = defaultdict(list), defaultdict(list)  # each task's shuffled bytes, by stage
    for event in map(json.loads, next(tmp_path.glob("app-*")).read_text().splitlines()):
        if event["Event"] == "SparkListenerTaskEnd":
            sent, fetched = (event["Task Metrics"][f"Shuffle {side} Metrics"] for side in ("Write", "Read"))
            written[event["Stage ID"]].append(sent["Shuffle Bytes Written"])
            read[event["Stage ID"]].append(fetched["Remote Bytes Read"] + fetched["Local Bytes Read"])
    for stages in (written, read):
        (sizes,) = filter(any, stages.values())
        print(f"The largest of {len(sizes)} tasks has {max(sizes) / statistics.mean(sizes):.2f} times the mean")
        assert len(sizes) == TASKS and max(sizes) <= 2 * statistics.mean(sizes)

    multiline = pa.csv.ParseOptions(newlines_in_values=True)
    parts = [
        pq.ParquetFile(part).read() if part.suffix == ".parquet" else pa.csv.read_csv(part, parse_options=multiline)
        for part in sorted(out.glob("cid=giant/*"))
    ]
    assert pa.concat_tables(parts)["id"].cast(pa.int64()).to_pylist() == [n for n in range(ROWS) if n % 10]
