"""Every use of a private part of pyspark, py4j, Spark or Hadoop, each with its reason.

A new Spark is most likely to break catsplit here. .ci/run tries this module on the oldest and the newest.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyspark import RDD, SparkConf, SparkContext
from pyspark.serializers import CPickleSerializer, NoOpSerializer
from pyspark.sql import DataFrame, DataFrameWriter, SparkSession


def jvm() -> Any:
    """The driver's JVM. pyspark has no public way to Hadoop's file systems, or to the JVM before a session exists."""
    SparkContext._ensure_initialized()
    return SparkContext._jvm


def has_jvm() -> bool:
    """Whether the JVM is running. Its options can be chosen only before that."""
    return SparkContext._gateway is not None


def launch_jvm(conf: SparkConf) -> None:
    """Start the JVM without a session, so that its version and its log can be dealt with first."""
    SparkContext._ensure_initialized(conf=conf)


def jvm_spark_version() -> str:
    """`SparkContext.version` needs a session, and starting one is what fails between two versions."""
    return str(_scala_object("org.apache.spark.package").SPARK_VERSION())


def has_context() -> bool:
    """`getActiveSession` sees neither a bare SparkContext nor another thread's session."""
    return SparkContext._active_spark_context is not None


def stop(context: SparkContext, session: SparkSession | None = None) -> None:
    """`stop` alone waits for up to a second, until the thread that receives accumulators next looks for a signal."""
    server = vars(context).pop("_accumulatorServer", None)
    try:
        (session or context).stop()
    finally:
        if server:
            threading.Thread(target=server.shutdown, daemon=True).start()


def is_classic(session: SparkSession) -> bool:
    """Spark 3.5 has no public test for a Spark Connect session."""
    return hasattr(session, "_jsparkSession")


def has_py_file(context: SparkContext, name: str) -> bool:
    """Adding a second file of one name is an error, and `listFiles` misses those that YARN ships."""
    return name in (context._python_includes or ())


@contextmanager
def worker_python(context: SparkContext, python: str | None = None, **variables: str) -> Iterator[None]:
    """The Python and environment of the RDDs that run in this block. Spark's settings for them are fixed at start."""
    before = context.pythonExec, context.environment
    context.pythonExec, context.environment = python or context.pythonExec, context.environment | variables
    try:
        yield
    finally:
        context.pythonExec, context.environment = before


def uses_default_python(context: SparkContext) -> bool:
    """No setting records whether PYSPARK_PYTHON was given."""
    return context.pythonExec == "python3"


def set_log_level(level: str) -> str:
    """Returns the level before. `setLogLevel` needs a session, whose start is the noisiest part."""
    utils, log4j = _scala_object("org.apache.spark.util.Utils"), jvm().org.apache.logging.log4j
    utils.initializeLogIfNecessary(False, True)  # or this would happen later, and undo the level
    before = log4j.LogManager.getRootLogger().getLevel().toString()
    utils.setLogLevel(log4j.Level.valueOf(level))
    return str(before)


def clone_session(session: SparkSession) -> SparkSession:
    """`newSession` would drop what the caller has set, such as credentials."""
    return SparkSession(session.sparkContext, session._jsparkSession.cloneSession())


def session_of(writer: DataFrameWriter) -> SparkSession:
    """Jobs hand over a writer alone, so that `write.partitionBy` stands in their own code."""
    return writer._spark


def hadoop_conf(session: SparkSession) -> Any:
    """A copy of Hadoop's configuration with the session's settings, as Spark's readers and writers see it."""
    return session._jsparkSession.sessionState().newHadoopConf()


@contextmanager
def hadoop_classes(context: SparkContext, jar: str, loader: Any) -> Iterator[None]:
    """Let Hadoop load the classes of a jar, on the driver by `loader`. pyspark has no `addJar`."""
    conf = context._jsc.hadoopConfiguration()
    before = conf.getClassLoader()
    context._jsc.addJar(jar)
    conf.setClassLoader(loader)
    try:
        yield
    finally:
        conf.setClassLoader(before)


def frame_of_batches(session: SparkSession, batches: RDD[list[Any]], schema: str) -> DataFrame:
    """`createDataFrame` sizes a batch by the records before it, so large ones after small would fill the heap."""
    spark = jvm().org.apache.spark
    serde, pickled = spark.api.python.SerDeUtil, batches._reserialize(CPickleSerializer())
    arrays = serde.toJavaArray(serde.pythonToJava(pickled._jrdd, True))
    schema_json = spark.sql.types.StructType.fromDDL(schema).json()  # pyspark 3.5 has no `fromDDL`
    return DataFrame(session._jsparkSession.applySchemaToPythonRDD(arrays.rdd(), schema_json), session)


def arrow_batches(frame: DataFrame) -> RDD[bytes]:
    """Serialised record batches. Unlike `mapInArrow`, they reach an RDD's Python without a detour through another."""
    return RDD(frame._jdf.toArrowBatchRdd().toJavaRDD(), frame.sparkSession.sparkContext, NoOpSerializer())


def hdfs_client(file_system: Any) -> Any:
    """HDFS's own client, or None for another store. It takes paths as strings, which saves three calls in four."""
    is_hdfs = file_system.getClass().getName() == "org.apache.hadoop.hdfs.DistributedFileSystem"
    return file_system.getClient() if is_hdfs else None


def class_of(java_class: Any) -> Any:
    """Java's `X.class`, for which py4j has no public spelling."""
    return java_class._java_lang_class


def java_array(java_class: Any, *items: Any) -> Any:
    """py4j does not turn a list into an array."""
    array = jvm().java.lang.reflect.Array.newInstance(class_of(java_class), len(items))
    for index, item in enumerate(items):
        array[index] = item
    return array


def java_trace(error: Exception) -> str:
    """pyspark leaves the causes out of the message of an exception that it has converted."""
    return getattr(error, "_stackTrace", None) or getattr(error, "stackTrace", None) or ""


def diagnostic_command(name: str, *arguments: str) -> str:
    """Run one of HotSpot's `jcmd` commands. Bare spark-submit gives a job no say in the JVM's options."""
    java, management = jvm().java, jvm().javax.management
    target, text, anything = management.ObjectName, java.lang.String, java.lang.Object
    # The server's own class is closed to py4j, so the call goes through its interface.
    types = [class_of(target), class_of(text), java_array(anything).getClass(), java_array(text).getClass()]
    invoke = class_of(management.MBeanServer).getMethod("invoke", java_array(java.lang.Class, *types))
    call = java_array(
        anything,
        target("com.sun.management:type=DiagnosticCommand"),
        name,
        java_array(anything, java_array(text, *arguments)),
        java_array(text, "[Ljava.lang.String;"),
    )
    return str(invoke.invoke(java.lang.management.ManagementFactory.getPlatformMBeanServer(), call))


def _scala_object(name: str) -> Any:
    return getattr(getattr(jvm(), f"{name}$"), "MODULE$")
