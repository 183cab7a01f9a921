"""What the Spark engine offers to jobs, and how it treats the caller's JVM."""

import random
import sys
import time
import zlib
from pathlib import Path
from types import SimpleNamespace

import pyspark
import pytest

from catsplit.core.errors import CatsplitError, InputError, UsageError
from catsplit.core.tally import Ledger
from catsplit.engines.spark import internals, launch
from catsplit.engines.spark.job import SparkJob
from catsplit.engines.spark.launch import check_spark_version
from catsplit.engines.spark.session import QUICK_CLOSE, has_default_close, open_session, session_with
from catsplit.engines.spark.writing import stage_files
from catsplit.progress import Progress
from catsplit.storage.local import LOCAL
from commands import ROOT, run


def test_named_files_keep_any_bytes(spark, tmp_path):
    rng = random.Random(1)
    names = ["part-00000", "a/b c.bin", "_hidden", "茶=%", "lines"]
    blocks = {name: [bytes(rng.choices(b"\n\r\xff\0a", k=rng.randrange(6))) for _ in range(30)] for name in names}
    blocks["lines"] = [b"\n", b"a\r\n", b"\xff\n\n"]
    records = [[(name, *block) for block in rng.sample([*enumerate(own)], len(own))] for name, own in blocks.items()]
    rdd = spark.sparkContext.parallelize(records, 2).flatMap(lambda own: own)
    staged = stage_files(SparkJob(spark.sparkContext, Ledger()), spark, rdd, LOCAL, str(tmp_path))
    written = {str(path.relative_to(tmp_path)): path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert written == {name: b"".join(own) for name, own in blocks.items()}
    assert {file.path: (file.size, file.crc32) for file in staged} == {
        name: (len(data), zlib.crc32(data)) for name, data in written.items()
    }


@pytest.mark.parametrize(("fault", "message"), [("raises", "damaged"), ("differs", "read other data")])
def test_a_task_that_runs_again_in_a_later_action_is_checked(spark, tmp_path, fault, message):
    def work(items, tally):
        is_again = Path(tmp_path, "again").exists()
        if is_again and fault == "raises":
            raise InputError("damaged")
        tally.written = 1 + is_again
        yield from items

    job = SparkJob(spark.sparkContext, ledger := Ledger())
    numbers = job.tallied(spark.sparkContext.parallelize(range(4), 2), work)
    assert job.run(numbers.collect) == list(job.iterate(numbers)) == [0, 1, 2, 3]
    assert ledger.total.written == 2
    (tmp_path / "again").touch()
    with pytest.raises(CatsplitError, match=message):
        list(job.iterate(numbers))


def test_progress_moves_within_a_task(spark, tmp_path):
    def work(items, tally):
        tally.stored_size, tally.written = 60, 6
        deadline = time.monotonic() + 20
        while not (tmp_path / "seen").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        yield (tmp_path / "seen").exists()

    class Watched(Progress):
        def watch(self, tally):
            if (tally.stored_size, tally.read) == (120, 12):
                (tmp_path / "seen").touch()

    job = SparkJob(spark.sparkContext, Ledger(), Watched(1000))
    assert job.run(job.tallied(spark.sparkContext.parallelize(range(2), 2), work).collect) == [True, True]


@pytest.mark.parametrize("name", QUICK_CLOSE)
def test_one_close_setting_of_the_sites_keeps_both_of_ours_out(spark, name):
    assert has_default_close(internals.jvm().org.apache.hadoop.hdfs.HdfsConfiguration())
    conf = internals.hadoop_conf(session_with(spark, {name: "8"}))
    for other in QUICK_CLOSE.keys() - {name}:
        conf.unset(other)
    assert not has_default_close(conf)


def test_spark_3_is_refused_on_a_python_whose_functions_it_cannot_pickle(monkeypatch):
    monkeypatch.setattr(launch, "sys", SimpleNamespace(version_info=(3, 11, 9)))
    launch.check_python_version("3.5.1")
    launch.sys.version_info = (3, 14, 0)
    launch.check_python_version("4.0.0")
    monkeypatch.setattr(pyspark, "__version__", "3.5.1")
    with pytest.raises(UsageError, match=r"3\.5\.1 does not run on Python 3\.14"), open_session("test", None, "local"):
        pass


def test_other_versions_are_refused(spark, monkeypatch):
    check_spark_version("3.5.1", "3.5.6-amzn-0")
    for version in ("3.4.4", "5.0.0.dev0"):
        with pytest.raises(UsageError, match=f"this is Spark {version}"):
            check_spark_version(version)
    monkeypatch.setattr(pyspark, "__version__", "4.99.0")
    with pytest.raises(UsageError, match=f"JVM runs Spark {spark.version}"), open_session("test", spark, None):
        pass


@pytest.mark.parametrize(
    ("call", "is_spared"),
    [
        ("import catsplit; catsplit.split(dump, out, master='local[2]')", True),
        ("from catsplit.cli.main import main; main('split')", False),
    ],
)
def test_only_the_command_line_turns_off_c2_and_the_log(out, call, is_spared):
    script = f"""if True:
        import contextlib, sys
        dump, out = sys.argv[1], sys.argv[3]
        with contextlib.suppress(SystemExit):
            {call}
        from catsplit.engines.spark import internals
        print(internals.set_log_level("OFF"), internals.diagnostic_command("compilerDirectivesPrint"))
    """
    env = {"PYTHONPATH": str(ROOT / "app"), "SPARK_SUBMIT_OPTS": ""}  # with C2 to lose
    said = run(
        [sys.executable, "-c", script, ROOT / "examples/products.tsv", "-o", out, "--master", "local[2]"], env=env
    ).stdout.decode()
    assert (out / "_SUCCESS").exists()
    assert ("Exclude:true" not in said, not said.startswith("OFF")) == (is_spared, is_spared)
