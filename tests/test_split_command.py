"""The real commands: their messages, exit statuses and surroundings."""

import os
import pty
import re
import select
import shutil
import subprocess
import termios

import pytest

import catsplit as package
from catsplit.engines.spark.launch import java_environment
from catsplit.engines.spark.session import session_with
from commands import CATSPLIT, ROOT, catsplit, run, spark_submit
from oracle import plain_split
from outputs import categories_of, texts_of

EXAMPLE = ROOT / "examples/products.tsv"
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
EXPECTED = plain_split(EXAMPLE.read_bytes()).categories


def test_in_process_needs_neither_spark_nor_pandas(out):
    done = catsplit("split", EXAMPLE, "-o", out, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert categories_of(out) == EXPECTED
    assert "numpy" in done.log and not re.search(r"\| +(pyspark|py4j|pandas)$", done.log, re.MULTILINE)
    log = [line for line in done.log.splitlines() if not line.startswith("import time")]
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d INFO catsplit.engine: Running in-process on .*", log[0])
    assert "Rejected 3 rows (2 wrong field count, 1 empty key)" in done.log and "Wrote 13 rows" in log[-1]


def test_bare_spark_submit_from_another_folder_in_an_ascii_locale(put, out, tmp_path):
    path = put("in.tsv", EXAMPLE.read_bytes() + "女装\t1\tweb\t裙\n".encode())
    done = spark_submit("split", "in.tsv", "-o", "out", "--layout", "flat", cwd=tmp_path, env=ASCII)
    assert categories_of(out) == plain_split(path.read_bytes()).categories
    assert (out / "女装.txt").exists() and sorted(tmp_path.iterdir()) == [path, out]
    assert done.stdout == b"" and "Running on Spark" in done.log
    from_the_jvm = ("WARNING: Using incubator", "WARNING: package sun.security.action")  # about Spark's own flags
    assert all(" catsplit." in line or line.startswith(from_the_jvm) for line in done.log.splitlines())


def test_spark_gives_a_tasks_error_in_a_line_and_leaves_nothing(put, out, tmp_path):
    path = put("in.tsv", "8\ta\n" * 50_000 + "8\t" + "x" * 2000)
    done = spark_submit("split", path, "-o", out, "--max-line-size", "1kB", status=2)
    assert "--max-line-size" in done.log.splitlines()[-1] and "\tat " not in done.log
    assert list(tmp_path.iterdir()) == [path]


def test_a_master_with_no_java_on_the_machine(out, tmp_path):
    (tools := tmp_path / "bin").mkdir()
    for name in ("env", "bash", "sh", "dirname", "uname", "grep", "ps", "rm"):
        if found := shutil.which(name):
            (tools / name).symlink_to(found)
    env = {"PATH": str(tools), "JAVA_HOME": ""}
    done = catsplit("split", EXAMPLE, "-o", out, "--master", "local[2]", "--max-file-size", "1MB", env=env)
    assert categories_of(out) == EXPECTED
    assert "Running on Spark" in done.log.splitlines()[0]


def test_an_unsupported_java_is_named(put, tmp_path, monkeypatch):
    put("old/bin/java", "").chmod(0o755)
    put("old/release", 'JAVA_VERSION="1.8.0_402"\n')
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "old"))
    monkeypatch.setattr("catsplit.engines.spark.launch.find_spec", lambda _: None)
    with pytest.raises(package.UsageError, match="needs Java 17 to 21, and this is Java 8"):
        java_environment("4.0.0", tmp_path)


def test_the_callers_session_stays_as_it_was(spark, out):
    before = spark.sql("SET").collect()
    package.split(EXAMPLE, out, spark=spark)
    assert spark.sql("SET").collect() == before
    assert spark.read.text(str(out)).count() == 13


def test_a_local_session_of_a_python_that_is_not_on_the_path(spark, out, monkeypatch, tmp_path):
    (stranger := tmp_path / "python3").write_text("#!/bin/sh\nexit 1\n")
    stranger.chmod(0o755)
    monkeypatch.setattr(spark.sparkContext, "pythonExec", "python3")
    monkeypatch.setitem(spark.sparkContext.environment, "PATH", str(tmp_path))
    assert package.split(EXAMPLE, out, max_file_size=200, spark=spark)["rows"]["written"] == 13
    assert spark.sparkContext.pythonExec == "python3"


def test_an_unknown_option_points_to_the_commands_own_help():
    assert "See 'catsplit split --help'" in catsplit("split", EXAMPLE, "--overwrit", status=2).log


@pytest.mark.parametrize("max_file_size", [None, 200])
def test_the_callers_settings_do_not_change_the_result(spark, out, max_file_size):
    settings = {
        "spark.sql.files.maxRecordsPerFile": "1",
        "spark.sql.maxConcurrentOutputFileWriters": "2",
        "spark.sql.optimizer.plannedWrite.enabled": "false",
        "spark.sql.sources.partitionOverwriteMode": "dynamic",
        "spark.sql.execution.arrow.useLargeVarTypes": "true",
        "mapreduce.output.fileoutputformat.compress": "true",
    }
    package.split(EXAMPLE, out, max_file_size=max_file_size, spark=session_with(spark, settings))
    assert categories_of(out) == EXPECTED


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["absent.tsv", "-o", "a/b/out"], 2, "absent.tsv does not exist"),
        ([EXAMPLE], 2, "-o OUT"),
        ([EXAMPLE, "-o", "out", "--keys", "2"], 2, "--keys"),
        ([EXAMPLE, "-o", ROOT / "LICENSE"], 2, "is a file"),
        ([EXAMPLE, "-o", "a/b/out", "--max-rejects", "0"], 3, "--max-rejects"),
    ],
)
def test_a_mistake_gets_a_line_or_two(arguments, status, message, tmp_path):
    done = catsplit("split", "-q", *arguments, status=status, cwd=tmp_path)
    assert message in done.log and len(done.log.splitlines()) <= 2
    assert not list(tmp_path.iterdir())


def test_a_dry_run_writes_nothing_and_shows_data_as_text(put, out):
    done = catsplit("split", put("in.csv", "cid,title\n8,\x1b[2J\n8,b\n"), "-o", out, "--dry-run")
    assert not out.exists()
    for line in ("comma-separated, 2 fields", "Field 1 'cid': 1 distinct (the key)", "'title': 2 distinct", r"\x1b[2J"):
        assert line in done.stdout.decode()


def test_many_keys_with_few_file_handles_from_a_pipe(out):
    data = "".join(f"{key}\t{turn}\n" for turn in "ab" for key in range(2000)).encode()
    run(["bash", "-c", 'ulimit -n 64 && exec "$@" <(cat)', "-", *CATSPLIT, "split", "-o", out], input=data)
    assert texts_of(out) == {str(key): "a\nb\n" for key in range(2000)}


def test_a_terminal_gets_a_bar_and_no_codes_from_the_data(out):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    with subprocess.Popen([*CATSPLIT, "split", "-", "-o", out], stdin=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        process.stdin.write(b"\x1b]0;x\x07\ta\n" * 1_000_000)
        shown = b""
        while b"MB/s" not in shown and select.select([screen], [], [], 20)[0]:
            shown += os.read(screen, 4096)
        process.stdin.close()
        while b"Wrote" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert b"MB/s" in shown and rb"\x1b]0;x\x07" in shown and b"\x1b]" not in shown
