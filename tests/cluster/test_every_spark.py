"""Every job on HDFS. `tests/run.sh --spark` also runs this on older Sparks, with the Java in CATSPLIT_TEST_JAVA."""

import os
import uuid
from pathlib import Path
from types import SimpleNamespace

import pyspark

from commands import ROOT

from .spark import submit
from .twin import Twin, check_every_job, dump, essence, local_tree, put_for_every_job

JAVA = {"JAVA_HOME": home} if (home := os.environ.get("CATSPLIT_TEST_JAVA")) else {}
CLIENT = SimpleNamespace(conf={}, env={"PYTHONPATH": str(ROOT / "app"), **JAVA})


def test_every_job(hdfs, tmp_path):
    put_for_every_job(twin := Twin(hdfs, None, tmp_path, uuid.uuid4().hex[:8]))
    done = submit(
        [Path(__file__).with_name("drivers") / "on_yarn.py", twin.inputs, twin.out], hdfs, CLIENT, timeout=600
    )
    assert f"MapReduce gave {check_every_job(twin)}" in done.stdout


def test_the_command_from_hdfs_to_local_parts(hdfs, tmp_path):
    twin = Twin(hdfs, None, tmp_path, uuid.uuid4().hex[:8])
    path, out = twin.put("dump.tsv", dump(2000)), tmp_path / "by-spark"
    done = submit(
        [ROOT / "app/split.py", path, "-o", out.as_uri(), "--max-file-size", "1MB", "--compress", "gzip"], hdfs, CLIENT
    )
    assert f"Running on Spark {pyspark.__version__}" in done.stderr
    twin.local(max_file_size="1MB", compress="gzip")
    assert essence(local_tree(out), twin.inputs) == essence(local_tree(twin.local_out), twin.local_in)
