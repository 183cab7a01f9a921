"""Cluster deploy mode, where the driver too has only what ./spark-submit.sh ships."""

import sys
import uuid
from pathlib import Path

from commands import ROOT

from .processes import run
from .spark import QUICK_START, home, submit, submit_env, submit_options
from .twin import ODD_KEYS, Twin, check_every_job, dump, put_for_every_job


def test_the_split_from_hdfs_to_s3(yarn, hdfs, s3, archive, tmp_path):
    twin = Twin(hdfs, None, tmp_path, uuid.uuid4().hex[:8])
    path = twin.put("目录.tsv", dump(2000) + "".join(f"{key}\t1\tweb\ttitle\n" for key in ODD_KEYS).encode())
    twin.store, twin.out = s3, s3.uri("/from-yarn")
    job = [ROOT / "app/split.py", f"/{hdfs.relative(path)}", "-o", twin.out, "--verbose"]
    done = submit(["--archives", f"{archive}#env", *job], yarn, s3, conf={"spark.executor.instances": "1"})
    twin.local()
    twin.check()
    log = yarn.driver_output()
    assert "catsplit.split: Wrote 1,989 rows" in log
    assert s3.secret_key not in log + done.stdout + done.stderr


def test_every_job(yarn, hdfs, archive, tmp_path):
    twin, drivers = Twin(hdfs, None, tmp_path, uuid.uuid4().hex[:8]), Path(__file__).with_name("drivers")
    put_for_every_job(twin)
    options = ["--archives", hdfs.put(archive, f"/apps/{archive.name}"), "--py-files", drivers / "every_job.py"]
    submit([*options, drivers / "on_yarn.py", twin.inputs, twin.out], yarn, timeout=600)
    assert f"MapReduce gave {check_every_job(twin)}" in yarn.driver_output()


def test_a_driver_without_the_archive_says_so(yarn):
    assert submit([ROOT / "app/split.py", "/dump.tsv", "-o", "/out"], yarn, check=False).returncode
    assert "--pack" in yarn.driver_output() and "Traceback" not in yarn.driver_output()


def test_bare_spark_submit_in_client_mode(yarn, hdfs, archive, tmp_path):
    twin = Twin(hdfs, None, tmp_path, uuid.uuid4().hex[:8])
    job = [ROOT / "app/split.py", twin.put("dump.tsv", dump(500)), "-o", twin.out]
    conf = QUICK_START | {"spark.submit.deployMode": "client", "spark.executor.instances": "1"}
    pythons = {"PYSPARK_DRIVER_PYTHON": sys.executable, "PYSPARK_PYTHON": "./env/python"}
    options = [*submit_options(yarn, conf=conf), "--archives", f"{archive}#env"]
    run([home() / "bin/spark-submit", *options, *job], env=submit_env(yarn) | pythons)
    twin.local()
    twin.check()
