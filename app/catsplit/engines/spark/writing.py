"""Writing blocks with Spark's text writer, which is the executors' one way to any storage.

A record is a block of lines, less its last LF, which the writer puts back.
"""

import posixpath
from contextlib import nullcontext

from pyspark.sql import DataFrame, DataFrameWriter

from catsplit.engines.spark.job import SparkJob
from catsplit.engines.spark.local_writes import local_options
from catsplit.engines.spark.remote_writes import remote_options
from catsplit.output.parts import Staged, StagedPart
from catsplit.storage import Storage

# For the session of a write. A caller's own could undo the order, or give a partition several files.
WRITE_SETTINGS = {"spark.sql.adaptive.enabled": "false", "spark.sql.maxConcurrentOutputFileWriters": "0"}
_ONE_FILE_EACH = {"maxRecordsPerFile": "0", "partitionOverwriteMode": "static", "lineSep": "\n"}


def as_ordered_text(blocks: DataFrame, partition: str) -> DataFrame:
    """From the columns `partition`, `position` and `block`.

    Order survives the write only if the sort starts with its partition, and columns are only dropped after it.
    """
    text = blocks.selectExpr(partition, "position", "CAST(block AS STRING) AS value")
    return text.sortWithinPartitions(partition, "position").drop("position")


def write_text(
    job: SparkJob, writer: DataFrameWriter, storage: Storage, folder: str, compression: str | None = None
) -> Staged:
    """The file of each partition, by its value. Nothing else is left in the folder."""
    with local_options(job.context) if storage.is_local else nullcontext(remote_options(job.context)) as options:
        writer = writer.mode("append").options(**_ONE_FILE_EACH, **options)
        job.run(lambda: writer.text("file:" * storage.is_local + folder, compression=compression or "none"))
    written: Staged = {}
    for path, size in list(storage.files_under(folder)):
        parent, name = posixpath.split(path)
        value = parent.partition("=")[2]
        if value and name.startswith("part-") and not parent.startswith(("_", ".")) and value not in written:
            written[value] = StagedPart(path, size)
        else:  # Spark's own marker, a checksum, or the work of a task that lost a race
            storage.remove(f"{folder}/{path}")
    storage.remove(f"{folder}/_temporary")
    return written
