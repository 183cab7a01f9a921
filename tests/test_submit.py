"""What ./spark-submit.sh hands to a site's own spark-submit, which here only records it."""

import json
import os
import sys
import tarfile
import zipfile
from pathlib import Path
from urllib.parse import unquote

import pyspark
import pytest

from commands import ROOT, run

SCRIPT = ROOT / "spark-submit.sh"
CLUSTER_MODE = ("--master", "yarn", "--deploy-mode", "cluster")


@pytest.fixture
def submit(put, tmp_path, monkeypatch):
    for name in (
        "PYSPARK_PYTHON",
        "PYSPARK_DRIVER_PYTHON",
        "SPARK_SUBMIT_OPTS",
        "SPARK_CONF_DIR",
        "JAVA_HOME",
        "MASTER",
    ):
        monkeypatch.delenv(name, raising=False)
    recorder = "import json, os, sys; json.dump([sys.argv[1:], dict(os.environ)], sys.stdout)"
    put("site/bin/spark-submit", f"#!{sys.executable}\n{recorder}\n").chmod(0o755)

    def call(*options, script="app/split.py", **env):
        """The options by name, the last of each winning as in Spark, and the environment."""
        job = [script, "a b.tsv", "--master", "x"]
        done = run([SCRIPT, *options, *job], env={"SPARK_HOME": str(tmp_path / "site")} | env, cwd=tmp_path)
        words, environment = json.loads(done.stdout)
        assert words[: len(options)] == list(options) and words[-len(job) :] == job
        pairs = zip(words[: -len(job) : 2], words[1 : -len(job) : 2], strict=True)
        return dict(value.split("=", 1) if name == "--conf" else (name, value) for name, value in pairs), environment

    return call


def test_a_sites_spark_keeps_its_defaults(submit, put):
    put("site/conf/spark-defaults.conf", "# ours\nspark.master yarn\nspark.executor.memory=9g\n")
    options, environment = submit("--conf", "spark.driver.memory=7g")
    assert options["spark.driver.memory"] == "7g" and options["spark.yarn.maxAppAttempts"] == "1"
    assert not {"spark.executor.memory", "spark.pyspark.python", "--properties-file", "--master"} & options.keys()
    assert not {"JAVA_HOME", "SPARK_CONF_DIR", "PYSPARK_PYTHON"} & environment.keys()


def test_a_wrapper_script_is_asked_where_its_settings_are(submit, put, tmp_path):
    """Bigtop's layout. The real Spark answers the question, and the recorder takes the job."""
    put("etc/spark/conf/spark-defaults.conf", "spark.master yarn\nspark.executor.memory 18g\n")
    wrapper = f"""#!/bin/sh
        export SPARK_HOME={Path(pyspark.__file__).parent} SPARK_CONF_DIR={tmp_path}/etc/spark/conf
        [ "$1" = --version ] && exec "$SPARK_HOME/bin/spark-submit" "$@"
        exec {tmp_path}/site/bin/spark-submit "$@"
    """
    put("usr/bin/spark-submit", wrapper).chmod(0o755)
    options, _ = submit(SPARK_HOME="", PATH=f"{tmp_path}/usr/bin:{os.environ['PATH']}")
    assert "spark.executor.memory" not in options and options["spark.yarn.maxAppAttempts"] == "1"


def test_the_pyspark_of_another_environment_is_not_taken_for_a_site(put, tmp_path):
    put("other/bin/spark-submit", "#!/bin/sh\nexit 127\n").chmod(0o755)
    put("other/bin/find_spark_home.py", "")
    said = run([SCRIPT, ROOT / "app/split.py", "--help"], env={"PATH": f"{tmp_path}/other/bin:{os.environ['PATH']}"})
    assert b"catsplit" in said.stdout


def test_every_properties_file_and_the_sites_variables_count(submit, put):
    put("site/conf/spark-env.sh", 'export SPARK_DRIVER_MEMORY="9g"\n')
    first, second = put("a.conf", "spark.master yarn\n"), put("b.conf", "spark.executor.memory 18g\n")
    options, _ = submit("--extra-properties-file", str(first), "--extra-properties-file", str(second))
    assert not {"spark.executor.memory", "spark.driver.memory"} & options.keys()
    assert options["spark.yarn.maxAppAttempts"] == "1"


def test_spark_3_gets_an_overhead_unless_its_own_is_larger(submit, put):
    put("site/jars/spark-core_2.12-3.5.1-amzn-0.jar", "")
    assert submit("--master", "yarn")[0]["spark.executor.memoryOverhead"] == "1536m"
    for own in [("--executor-memory", "18g"), ("--conf", "spark.executor.memoryOverheadFactor=0.4")]:
        assert "spark.executor.memoryOverhead" not in submit("--master", "yarn", *own)[0]


def test_an_unsupported_spark_is_refused(submit, put, tmp_path):
    put("site/jars/spark-core_2.12-3.4.4.jar", "")
    done = run([SCRIPT, "app/split.py"], env={"SPARK_HOME": str(tmp_path / "site")}, status=2)
    assert "runs on Spark 3.5 and 4.x, and this is Spark 3.4.4" in done.log


def test_kubernetes_gets_the_package_only_where_it_can_upload_it(submit):
    cluster = ("--master", "k8s://https://127.0.0.1:6443", "--deploy-mode", "cluster")
    upload = ("--conf", "spark.kubernetes.file.upload.path=s3a://bucket/jobs")
    assert "--py-files" not in submit(*cluster, *upload, script="local:///opt/catsplit/app/split.py")[0]
    assert "--py-files" not in submit(*cluster, script="s3a://bucket/split.py")[0]
    assert "--py-files" in submit(*cluster, *upload)[0]


def test_a_jvm_is_never_given_two_collectors(submit):
    assert "GC" in submit()[0]["spark.driver.defaultJavaOptions"]
    assert "spark.driver.defaultJavaOptions" not in submit("--driver-java-options", "-XX:+UseG1GC")[0]
    assert "spark.driver.defaultJavaOptions" not in submit(SPARK_SUBMIT_OPTS="-XX:+UseSerialGC")[0]


@pytest.mark.parametrize("own", [("--py-files", "mine.zip"), ("--conf", "spark.submit.pyFiles=mine.zip")])
def test_cluster_mode_ships_the_package_beside_the_users_files(submit, own):
    options, environment = submit(*CLUSTER_MODE, *own)
    package, mine = options["--py-files"].split(",")
    assert mine == "mine.zip"
    with zipfile.ZipFile(unquote(package.removeprefix("file://"))) as archive:
        assert "catsplit/cli/main.py" in archive.namelist()
    # This machine's Python is not where the driver runs.
    assert "spark.pyspark.driver.python" not in options and "PYSPARK_DRIVER_PYTHON" not in environment


def test_only_a_packed_archive_chooses_the_python(submit, tmp_path):
    for name, first in {"renamed.tgz": "catsplit-env", "data.tgz": "data"}.items():
        with tarfile.open(tmp_path / name, "w:gz") as archive:
            archive.addfile(tarfile.TarInfo(first))
    pythons = {
        "data.tgz": None,
        "data.tgz,renamed.tgz": "./renamed.tgz/python",
        "hdfs:///apps/catsplit-env.tar.gz#env": "./env/python",
    }
    for archives, python in pythons.items():
        assert submit(*CLUSTER_MODE, "--archives", archives)[0].get("spark.pyspark.python") == python
    options, _ = submit("--master", "yarn", "--archives", "renamed.tgz", PYSPARK_PYTHON="/opt/python")
    assert options["spark.executorEnv.CATSPLIT_PYTHON"] == "/opt/python"
    assert options["spark.pyspark.driver.python"].endswith("/bin/python")


@pytest.mark.parametrize("arguments", [(), ("--master", "yarn"), ("--pack", "env.zip"), ("--pack", "a.tgz", "b")])
def test_wrong_usage(arguments, tmp_path):
    assert run([SCRIPT, *arguments], status=2, cwd=tmp_path).log.startswith("Usage:")


def test_pack_does_not_replace_another_file(put):
    path = put("backup.tar.gz", "mine")
    assert "did not write it" in run([SCRIPT, "--pack", path], status=2).log
    assert path.read_text() == "mine"
