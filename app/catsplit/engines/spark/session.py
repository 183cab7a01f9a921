"""Starting a Spark session, or borrowing the caller's, with this package on its executors."""

import gc
import importlib
import logging
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import pyspark
from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from catsplit.core.errors import UsageError
from catsplit.engines import is_submitted
from catsplit.engines.spark import internals, launch

log = logging.getLogger("catsplit.spark")

# Closing a file before the NameNode has heard of its last block sleeps 400 ms. These start lower and wait no less.
_CLOSE = "dfs.client.block.write.locateFollowingBlock"
QUICK_CLOSE = {f"{_CLOSE}.initial.delay.ms": "2", f"{_CLOSE}.retries": "17"}
_HADOOP_CLOSE = {f"{_CLOSE}.initial.delay.ms": "400", f"{_CLOSE}.retries": "5"}

# Each gives way to the site's or the user's own setting.
_DEFAULTS = {
    "spark.ui.showConsoleProgress": "false",
    # The writer for few partitions copies all of a task's output twice.
    "spark.shuffle.sort.bypassMergeThreshold": "1",
    "spark.shuffle.file.buffer": "1m",
    # A huge category spills many times, and each spill that is being merged takes heap: 2 MB, or 6 with read-ahead.
    "spark.unsafe.sorter.spill.read.ahead.enabled": "false",
    "spark.unsafe.sorter.spill.merge.factor": "100",  # before Spark 4.2, all are merged at once
}
_LOCAL_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    # No network is crossed, and compressing costs more than the disk saves.
    "spark.shuffle.compress": "false",
    "spark.shuffle.spill.compress": "false",
    "spark.shuffle.checksum.enabled": "false",
}


@contextmanager
def open_session(
    name: str, given: SparkSession | None, master: str | None, has_remote_files: bool = True
) -> Iterator[SparkSession]:
    """Only a session that is started here is stopped here."""
    if given is not None and not internals.is_classic(given):
        raise UsageError("catsplit needs a classic SparkSession: Spark Connect has no RDDs.")
    launch.check_python_version(pyspark.__version__)
    if not is_submitted() and not internals.has_jvm():
        _launch_jvm(master)
    launch.check_spark_version(pyspark.__version__, internals.jvm_spark_version())
    if given is None and internals.has_context():
        given = SparkSession.builder.getOrCreate()
    with ExitStack() as stack:
        context = given.sparkContext if given else stack.enter_context(_own_context(name, master, has_remote_files))
        if not internals.has_py_file(context, "catsplit.zip"):
            context.addPyFile(str(launch.zip_package(launch.scratch_folder())))
        is_local = str(context.master).startswith("local")
        # Spark's default is whichever Python is on PATH, which in a notebook or an IDE is seldom this one.
        if is_local and internals.uses_default_python(context):
            stack.enter_context(internals.worker_python(context, sys.executable))
        if given:
            yield given
            return
        if is_local:
            threading.Thread(target=_start_workers, args=(context,), daemon=True).start()
        stack.callback(_stop, context, session := SparkSession(context))
        yield session


def session_with(session: SparkSession, settings: dict[str, str]) -> SparkSession:
    """A copy with other settings, so that the caller's session stays as it was."""
    copy = internals.clone_session(session)
    for name, value in settings.items():
        copy.conf.set(name, value)
    return copy


def has_default_close(hadoop_conf: Any) -> bool:
    """Whether QUICK_CLOSE may be set. Its two multiply, so one of ours beside a site's could cut the wait short."""
    return all(hadoop_conf.get(name, default) == default for name, default in _HADOOP_CLOSE.items())


@contextmanager
def _own_context(name: str, master: str | None, has_remote_files: bool) -> Iterator[SparkContext]:
    # Failures reach the driver as exceptions, which are reported in a line or two.
    level = internals.set_log_level("INFO" if log.isEnabledFor(logging.DEBUG) else "OFF")
    conf = SparkConf()
    if master:
        conf.setMaster(master)
    if conf.get("spark.app.name", "pyspark-shell").endswith((".py", "pyspark-shell")):
        conf.setAppName(f"catsplit {name}")
    is_local = conf.get("spark.master", "local").startswith("local")
    for setting, value in (_DEFAULTS | _LOCAL_DEFAULTS if is_local else _DEFAULTS).items():
        conf.setIfMissing(setting, value)
    is_set = any(conf.contains(f"spark.hadoop.{name}") for name in QUICK_CLOSE)
    if not is_set and has_default_close(internals.jvm().org.apache.hadoop.hdfs.HdfsConfiguration()):
        conf.setAll([(f"spark.hadoop.{name}", value) for name, value in QUICK_CLOSE.items()])
    if is_local and not has_remote_files and launch.owns_jvm():
        _turn_off_c2()
    with ExitStack() as stack:
        if not launch.owns_jvm():
            stack.callback(internals.set_log_level, level)
        with _environment({} if is_submitted() else {"PYSPARK_PYTHON": os.getenv("PYSPARK_PYTHON", sys.executable)}):
            stack.callback(_stop, context := SparkContext(conf=conf))
        yield context


def _stop(context: SparkContext, session: SparkSession | None = None) -> None:
    with suppress(Py4JError, OSError):  # a signal may have ended the JVM first
        internals.stop(context, session)


def _start_workers(context: SparkContext) -> None:
    """Python workers start and import on the idle cores, while one thread spends seconds in loading Spark SQL."""
    with suppress(Exception):  # the job itself will meet the same fault, and report it
        context.parallelize([], context.defaultParallelism).foreachPartition(_import_modules)


def _import_modules(items: Iterable[object]) -> None:
    list(items)  # Spark reuses only a worker that has read its input to the end
    for module in ("catsplit.engines.spark.writing", "catsplit.kernel.compiler"):
        importlib.import_module(module)
    gc.freeze()  # a worker collects garbage after every task, and would go through all these modules


def _launch_jvm(master: str | None) -> None:
    launch.check_spark_version(pyspark.__version__)
    added = launch.java_environment(pyspark.__version__, launch.scratch_folder())
    conf = SparkConf(loadDefaults=False).set("spark.ui.showConsoleProgress", "false")
    if master:
        conf.setMaster(master)
        if master.startswith("local") and "SPARK_LOCAL_IP" not in os.environ:
            added["SPARK_LOCAL_IP"] = "127.0.0.1"
    if launch.owns_jvm() and not log.isEnabledFor(logging.DEBUG):
        quiet = launch.quiet_logging(launch.scratch_folder())
        added["SPARK_SUBMIT_OPTS"] = f'"{quiet}" {os.environ.get("SPARK_SUBMIT_OPTS", "")}'
    with _environment(added):
        internals.launch_jvm(conf)


def _turn_off_c2() -> None:
    """With local files the JVM only copies blocks, and optimising Spark's code takes a fifth of a 2 GB run."""
    directives = launch.scratch_folder() / "jit.json"
    directives.write_text('[{match: "*.*", c2: {Exclude: true}}]')
    with suppress(Py4JError):  # only HotSpot 9 and later have this command
        internals.diagnostic_command("compilerDirectivesAdd", f'"{directives}"')


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
