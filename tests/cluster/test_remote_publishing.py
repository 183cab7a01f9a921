"""The output's promises, on storage that has neither locks nor an atomic swap."""

import gzip
import itertools
import logging
import shutil

import pytest
from py4j.clientserver import ClientServerConnection
from py4j.protocol import MEMORY_COMMAND_NAME

import catsplit
from catsplit import CatsplitError, OutputRefused, TooManyRejects, UsageError
from catsplit.engines.spark.engine import SparkEngine
from catsplit.engines.spark.session import session_with
from catsplit.engines.spark.storage import HadoopStorage
from catsplit.jobs.run import open_output
from catsplit.output import locks
from catsplit.output.journal import Journal
from catsplit.output.publish import Mode

from .twin import ODD_KEYS, dump


@pytest.fixture(autouse=True)
def short_lease(monkeypatch):
    monkeypatch.setattr(locks, "BEAT_SECONDS", 0.3)
    monkeypatch.setattr(locks, "DEAD_AFTER_SECONDS", 4)


def test_overwrite(on_each):
    on_each.put("old.tsv", dump(200) + "".join(f"{key}\t1\tweb\ttitle\n" for key in ODD_KEYS).encode())
    on_each.put("new.tsv", b"cid\tid\tsource\ttitle\n" + dump(300, keys=3))
    on_each.put("bad.tsv", dump(20) + b"broken\n")
    on_each.both("old.tsv")
    with pytest.raises(OutputRefused, match="--overwrite"):
        on_each.remote("new.tsv")
    with pytest.raises(TooManyRejects):
        on_each.remote("bad.tsv", overwrite=True, max_rejects=0)
    on_each.check()
    on_each.both("new.tsv", overwrite=True)
    assert not on_each.store.exists(f"{on_each.out}/cid=tea")
    assert not on_each.store.exists(f"{on_each.out}/_catsplit")
    on_each.both("new.tsv", overwrite=True, layout="flat", max_file_size="2kB", compress="gzip")


def test_append_knows_a_file_by_its_content(on_each):
    on_each.put("monday.tsv", dump(200))
    on_each.both(append=True)
    on_each.put("copy.tsv.gz", gzip.compress(dump(200)))
    on_each.put("tuesday.tsv", dump(100, keys=8, seed=2))
    assert on_each.both(append=True)["rows"]["read"] == 300
    assert on_each.both(append=True)["rows"]["read"] == 300


def test_a_grown_file_and_a_correction(on_each):
    for rows in (dump(200), dump(200) + dump(50, seed=2)):
        on_each.put("log.tsv", rows)
        manifest = on_each.both(append=True)
    assert manifest["rows"]["read"] == 250
    on_each.put("fix.tsv", dump(30, keys=2, seed=3))
    first, second = (on_each.both("fix.tsv", replace=True) for _ in range(2))
    assert first["categories"] == second["categories"]
    assert sum(category["rows"] for category in first["categories"] if len(category["files"]) == 1) == 30


def test_a_users_files_stay(on_each):
    on_each.put("dump.tsv", dump(20))
    on_each.store.write(f"{on_each.out}/deep/notes.txt", b"mine")
    with pytest.raises(OutputRefused, match=r"notes\.txt"):
        on_each.remote(overwrite=True)
    with pytest.raises(OutputRefused, match="holds the input"):
        catsplit.split(on_each.inputs, on_each.inputs, overwrite=True, spark=on_each.spark)
    assert on_each.store.read_tree(on_each.out) == {"deep/notes.txt": b"mine"}


def test_mistakes_in_the_output(on_hdfs):
    path = on_hdfs.put("a/dump.tsv", dump(20))
    on_hdfs.store.permit(on_hdfs.inputs, "755")
    for out, cause in {f"{on_hdfs.inputs}/out": "Permission denied", f"{path}/out": "not a directory"}.items():
        with pytest.raises(OutputRefused, match=cause):
            catsplit.split(path, out, spark=on_hdfs.spark)


def test_a_local_output_that_executors_cannot_see(on_hdfs, out, monkeypatch):
    def as_from_another_machine(engine, sources, reading, shared):
        shutil.rmtree(shared)
        return segments(engine, sources, reading, shared)

    segments = SparkEngine.segments
    monkeypatch.setattr(SparkEngine, "segments", as_from_another_machine)
    monkeypatch.setattr("pyspark.sql.DataFrameWriter.save", lambda writer, *_, **__: writer._df.count())
    with pytest.raises(UsageError, match="cannot see the output's folder"):
        catsplit.split(on_hdfs.put("dump.tsv", dump(20)), out, spark=on_hdfs.spark)


@pytest.mark.parametrize("moves", [3, 6])
def test_the_next_run_finishes_a_broken_publish(on_each, monkeypatch, moves):
    """After the journal come four categories, the rejects and the manifest."""
    on_each.put("monday.tsv", dump(100, keys=3))
    on_each.both(append=True)
    on_each.put("tuesday.tsv", dump(100, keys=4, seed=2))

    def move_then_fail(storage, source, target):
        move(storage, source, target)
        if next(calls) == moves:
            raise ConnectionError("the network went away")

    move, calls = HadoopStorage.move, itertools.count()
    with monkeypatch.context() as patch, pytest.raises(CatsplitError):
        patch.setattr(HadoopStorage, "move", move_then_fail)
        on_each.remote(append=True)
    assert not on_each.store.exists(f"{on_each.out}/_SUCCESS")
    assert on_each.both(append=True)["rows"]["read"] == 200


def test_a_second_run_is_refused_while_the_first_lives(on_each):
    on_each.put("dump.tsv", dump(20))
    with open_output(SparkEngine(on_each.spark), on_each.out, [], Mode.OVERWRITE) as first:
        on_each.store.write(f"{first.staging}/part", b"staged")
        with pytest.raises(OutputRefused, match="Another catsplit run"):
            on_each.remote(overwrite=True)
        assert on_each.store.read(f"{first.staging}/part") == b"staged"
        on_each.store.delete(first.staging)


def test_a_run_that_was_taken_for_dead_publishes_nothing(on_hdfs, monkeypatch):
    def save_late(journal, storage, work):
        on_hdfs.store.delete(f"{work}/{journal.staging}")
        save(journal, storage, work)

    on_hdfs.put("dump.tsv", dump(20))
    on_hdfs.both()
    save = Journal.save
    monkeypatch.setattr(Journal, "save", save_late)
    with pytest.raises(CatsplitError, match="published nothing"):
        on_hdfs.remote(overwrite=True, layout="flat")
    on_hdfs.check()


def test_small_and_large_files_on_hdfs(on_hdfs):
    """A file of over 1 MB is not held in memory."""
    on_hdfs.put("dump.tsv", dump(200, keys=40) + b"".join(b"7\t%d\tweb\ttitle\n" % n for n in range(200_000)))
    on_hdfs.both()


def test_a_file_that_hdfs_refuses_in_the_background_fails_the_run(on_hdfs):
    on_hdfs.put("dump.tsv", dump(2000, keys=200))
    on_hdfs.store.call("PUT", "MKDIRS", on_hdfs.out, permission="777")
    on_hdfs.store.limit_names(on_hdfs.out, 60)
    with pytest.raises(CatsplitError, match="disk is full"):
        on_hdfs.remote()
    assert not on_hdfs.store.files(on_hdfs.out)


def test_a_category_costs_two_calls_to_the_jvm(on_hdfs, monkeypatch):
    def calls_for(keys):
        on_hdfs.put("dump.tsv", b"".join(b"%d\ttitle\n" % key for key in range(keys)))
        before = next(calls)
        on_hdfs.remote(overwrite=True)
        return next(calls) - before

    def send_counted(connection, command):
        # py4j releases objects, even earlier tests', from its own thread whenever garbage is collected.
        if not command.startswith(MEMORY_COMMAND_NAME):
            next(calls)
        return send(connection, command)

    send, calls = ClientServerConnection.send_command, itertools.count()
    monkeypatch.setattr(ClientServerConnection, "send_command", send_counted)
    monkeypatch.setattr(locks, "BEAT_SECONDS", 600)
    monkeypatch.setattr("catsplit.progress.Progress.is_due", lambda _: False)
    few, many = calls_for(100), calls_for(400)
    assert many - few < 300 * 3


def test_no_credential_is_shown(s3, spark, caplog):
    caplog.set_level(logging.DEBUG, "catsplit")
    path = s3.write("/secrets/dump.tsv", dump(200))
    catsplit.split(path, s3.uri("/secrets/out"), spark=spark)
    wrong = session_with(spark, {"fs.s3a.secret.key": "a-wrong-secret", "fs.s3a.impl.disable.cache": "true"})
    with pytest.raises(CatsplitError, match="403") as raised:
        catsplit.split(path, s3.uri("/secrets/other"), spark=wrong)
    shown = caplog.text + str(raised.value) + b"".join(s3.read_tree("/secrets/out").values()).decode()
    assert not [secret for secret in (s3.secret_key, s3.access_key, "a-wrong-secret") if secret in shown]
    assert len(str(raised.value).splitlines()) <= 2
