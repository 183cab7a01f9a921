"""Starting a Spark session, or borrowing the caller's, with this package on its executors."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from unittest.mock import patch

import pyspark
from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from catsplit.core.errors import UsageError
from catsplit.engines import is_submitted
from catsplit.engines.spark.java import java_environment, quiet_logging
from catsplit.engines.spark.jit import compile_quickly
from catsplit.engines.spark.package import zip_package
from catsplit.engines.spark.remote_writes import QUICK_CLOSE
from catsplit.engines.spark.scratch import scratch_folder

log = logging.getLogger("catsplit.spark")

# Each gives way to the site's or the user's own setting.
_DEFAULTS = {
    "spark.ui.showConsoleProgress": "false",
    # The writer for few partitions copies all of a task's output twice.
    "spark.shuffle.sort.bypassMergeThreshold": "1",
    "spark.shuffle.file.buffer": "1m",
    # A huge category spills many times, and each spill that is being merged takes heap: 2 MB, or 6 with read-ahead.
    "spark.unsafe.sorter.spill.read.ahead.enabled": "false",
    "spark.unsafe.sorter.spill.merge.factor": "100",  # before Spark 4.2, all are merged at once
    **{f"spark.hadoop.{name}": value for name, value in QUICK_CLOSE.items()},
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
    if given is not None and not hasattr(given, "_jsparkSession"):
        raise UsageError("catsplit needs a classic SparkSession: Spark Connect has no RDDs.")
    if given is None and SparkContext._active_spark_context is not None:
        given = SparkSession.builder.getOrCreate()
    session = given or _start(name, master, has_remote_files)
    try:
        context = session.sparkContext
        if "catsplit.zip" not in (context._python_includes or ()):
            context.addPyFile(str(zip_package(scratch_folder())))
        # Spark's default is whichever Python is on PATH, which in a notebook or an IDE is seldom this one.
        is_default = str(context.master).startswith("local") and context.pythonExec == "python3"
        with patch.object(context, "pythonExec", sys.executable if is_default else context.pythonExec):
            yield session
    finally:
        if given is None:
            with suppress(Py4JError, OSError):  # a signal may have ended the JVM first
                session.stop()


def session_with(session: SparkSession, settings: dict[str, str]) -> SparkSession:
    """A copy with other settings, so that the caller's session stays as it was."""
    copy = SparkSession(session.sparkContext, session._jsparkSession.cloneSession())
    for name, value in settings.items():
        copy.conf.set(name, value)
    return copy


def connect() -> Any:
    """The driver's JVM, which under spark-submit is there before any session."""
    SparkContext._ensure_initialized()
    return SparkContext._jvm


def _start(name: str, master: str | None, has_remote_files: bool) -> SparkSession:
    verbose = log.isEnabledFor(logging.DEBUG)
    if not is_submitted() and SparkContext._gateway is None:
        _launch(master, verbose)
    jvm = connect()
    utils = getattr(getattr(jvm.org.apache.spark.util, "Utils$"), "MODULE$")
    utils.initializeLogIfNecessary(False, True)  # or this would happen later, and undo the level
    # Failures reach the driver as exceptions, which are reported in a line or two.
    utils.setLogLevel(jvm.org.apache.logging.log4j.Level.valueOf("INFO" if verbose else "OFF"))
    conf = SparkConf()
    if master:
        conf.setMaster(master)
    if conf.get("spark.app.name", "pyspark-shell").endswith((".py", "pyspark-shell")):
        conf.setAppName(f"catsplit {name}")
    is_local = conf.get("spark.master", "local").startswith("local")
    for setting, value in (_DEFAULTS | _LOCAL_DEFAULTS if is_local else _DEFAULTS).items():
        conf.setIfMissing(setting, value)
    if is_local and not has_remote_files:
        compile_quickly(SparkContext._gateway)
    if not is_submitted():
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    return SparkSession(SparkContext(conf=conf))


def _launch(master: str | None, verbose: bool) -> None:
    added = java_environment(pyspark.__version__, scratch_folder())
    conf = SparkConf(loadDefaults=False).set("spark.ui.showConsoleProgress", "false")
    if master:
        conf.setMaster(master)
        if master.startswith("local") and "SPARK_LOCAL_IP" not in os.environ:
            added["SPARK_LOCAL_IP"] = "127.0.0.1"
    if not verbose:
        added["SPARK_SUBMIT_OPTS"] = f'"{quiet_logging(scratch_folder())}" {os.environ.get("SPARK_SUBMIT_OPTS", "")}'
    with patch.dict(os.environ, added):
        SparkContext._ensure_initialized(conf=conf)
