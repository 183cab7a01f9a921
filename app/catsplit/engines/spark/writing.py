"""Writing files from tasks, with Spark's text writer: it is the executors' one way to any storage.

`stage_files` takes named files of any content. The split builds its own chain from `data_frame`, `as_ordered_text` and
`write_partitions`, in which a block is lines less their last LF, which the writer puts back.
"""

import posixpath
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib.resources import files
from typing import Any, NamedTuple

from isal import isal_zlib
from pyspark import RDD, Accumulator
from pyspark.sql import DataFrame, DataFrameWriter, SparkSession

from catsplit.core.text import hex_digest, quoted
from catsplit.engines.spark import internals
from catsplit.engines.spark.job import ListParam, SparkJob
from catsplit.engines.spark.launch import scratch_folder
from catsplit.engines.spark.session import QUICK_CLOSE, has_default_close, session_with
from catsplit.engines.spark.storage import HadoopStorage
from catsplit.output.staged import StagedFile, mismatch
from catsplit.storage import Storage

FileRecord = tuple[str, int, bytes]  # a file's name, a number that orders its blocks, and a block

WRITE_SETTINGS = {
    # A caller's own settings could undo the order, or give a partition several files.
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.maxConcurrentOutputFileWriters": "0",
    # For `mapInArrow` on records that are whole blocks.
    "spark.sql.execution.arrow.maxRecordsPerBatch": "128",
    "spark.sql.execution.arrow.useLargeVarTypes": "false",
    # These hash every byte, to notice a retried task that gives other records. SparkJob compares tallies instead.
    "spark.sql.shuffle.orderIndependentChecksum.enabled": "false",
    "spark.sql.shuffle.orderIndependentChecksum.enableFullRetryOnMismatch": "false",
}
_ONE_FILE_EACH = {"maxRecordsPerFile": "0", "partitionOverwriteMode": "static", "lineSep": "\n"}
_BATCH_SIZE, _RECORD_OVERHEAD, _COPY_SIZE = 256 << 10, 64, 4 << 20

_CLASSES = "CatsplitOutput"
_COMMITTERS = ("spark.sql.sources.outputCommitterClass", "spark.sql.parquet.output.committer.class")
_COMMIT = {
    # Tasks move their own files, where the driver would move them all in turn. A half-done job is never published.
    "mapreduce.fileoutputcommitter.algorithm.version": "2",
    "mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
}


class WrittenFile(NamedTuple):
    path: str  # within the folder
    size: int


class _SentFile(NamedTuple):
    name: str
    size: int  # as the text writer leaves it
    crc32: int  # of its own bytes
    added_newlines: list[int]  # the offsets at which the writer ended a block that had no LF of its own


def stage_files(
    job: SparkJob, session: SparkSession, records: RDD[FileRecord], storage: Storage, staging: str
) -> list[StagedFile]:
    """Run the job, and leave each named file in `staging`. Returns them with the CRCs that the tasks took.

    All of a file's records must be in one partition. A file with a block that does not end in LF is copied once more,
    by the driver.
    """
    sent, folder = job.context.accumulator([], ListParam()), f"{staging}/_spark"
    blocks = data_frame(
        session, records.mapPartitions(partial(_as_lines, sent)), "file string, position long, block binary"
    )
    written = write_partitions(job, as_ordered_text(blocks, "file").write.partitionBy("file"), storage, folder)

    def rename(file: _SentFile) -> StagedFile:
        part = written.get(_token(file.name))
        if not part or part.size != file.size:
            raise mismatch(quoted(file.name))
        source, target = f"{folder}/{part.path}", f"{staging}/{file.name}"
        if file.added_newlines:
            _copy_without(storage, source, target, file)
        else:
            storage.move(source, target)
        size = file.size - len(file.added_newlines)
        return StagedFile(file.name, size, size, file.crc32)

    if len({file.name for file in sent.value}) != len(sent.value) or len(sent.value) != len(written):
        raise mismatch("the number of files")
    staged = storage.map(rename, sorted(sent.value))
    storage.remove(folder)
    return staged


def _as_lines(sent: Accumulator[Any], records: Iterable[FileRecord]) -> Iterator[FileRecord]:
    blocks: dict[str, list[tuple[int, int, int, bool]]] = defaultdict(list)
    for name, position, block in records:
        line = bytes(block).removesuffix(b"\n")
        blocks[name].append((position, len(block), isal_zlib.crc32(block), len(line) == len(block)))
        yield _token(name), position, line
    for name, found in blocks.items():
        size, crc, added = 0, 0, []
        for _, block_size, block_crc, lacks_newline in sorted(found):
            size, crc = size + block_size, isal_zlib.crc32_combine(crc, block_crc, block_size)
            if lacks_newline:
                added.append(size)
                size += 1
        sent.add([_SentFile(name, size, crc, added)])


def _token(name: str) -> str:
    return hex_digest(name.encode(errors="surrogateescape"))


def _copy_without(storage: Storage, source: str, target: str, file: _SentFile) -> None:
    with storage.open(source) as lines, storage.create(target) as copy:
        start = 0
        for end in (*file.added_newlines, file.size):
            for offset in range(start, end, _COPY_SIZE):
                copy.write(lines.read(min(end - offset, _COPY_SIZE)))
            lines.read(1)
            start = end + 1


def data_frame(session: SparkSession, records: RDD[Any], schema: str) -> DataFrame:
    """`createDataFrame` for records whose last value is a block, in a session that is set up for writing them."""
    return internals.frame_of_batches(session_with(session, WRITE_SETTINGS), records.mapPartitions(_batches), schema)


def _batches(records: Iterable[Any]) -> Iterator[list[Any]]:
    batch, size = [], 0
    for record in records:
        batch.append(record)
        if (size := size + len(memoryview(record[-1])) + _RECORD_OVERHEAD) >= _BATCH_SIZE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


@contextmanager
def arrow_functions() -> Iterator[None]:
    """`mapInArrow` warns about the version of pandas, which it imports and does not use."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*pandas")
        yield


def as_ordered_text(blocks: DataFrame, partition: str) -> DataFrame:
    """A frame for the text writer, from one with the columns `partition`, `position` and `block`.

    Order survives the write only if the sort starts with its partition, and columns are only dropped after it.
    """
    text = blocks.selectExpr(partition, "position", "CAST(block AS STRING) AS value")
    return text.sortWithinPartitions(partition, "position").drop("position")


def write_partitions(
    job: SparkJob,
    writer: DataFrameWriter,
    storage: Storage,
    folder: str,
    compression: str | None = None,
    form: str = "text",
) -> dict[str, WrittenFile]:
    """Run the job. Returns the file of each partition, by its value. Nothing else is left in the folder."""
    with _store_options(job, writer, storage) as options:
        writer = writer.mode("append").options(**_ONE_FILE_EACH, **_COMMIT, **options)
        job.run(lambda: writer.save("file:" * storage.is_local + folder, form, compression=compression or "none"))
    written: dict[str, WrittenFile] = {}
    for path, size in list(storage.files_under(folder)):
        parent, name = posixpath.split(path)
        value = parent.partition("=")[2]
        if value and name.startswith("part-") and not parent.startswith(("_", ".")) and value not in written:
            written[value] = WrittenFile(path, size)
        else:  # a checksum, or the work of a task that lost a race
            storage.remove(f"{folder}/{path}")
    storage.remove(f"{folder}/_temporary")
    return written


@contextmanager
def _store_options(job: SparkJob, writer: DataFrameWriter, storage: Storage) -> Iterator[dict[str, str]]:
    """Options that put the classes of CatsplitOutput.java to use, for one write. No other code should meet them."""
    if storage.is_local:
        options = _own_classes("file", "Local")
    elif isinstance(storage, HadoopStorage) and storage.is_hdfs:
        conf = internals.hadoop_conf(internals.session_of(writer))
        options = _own_classes("hdfs", "Hdfs") | (QUICK_CLOSE if has_default_close(conf) else {})
    else:
        yield {}
        return
    with internals.hadoop_classes(job.context, *_compile_classes()):
        yield options


def _own_classes(scheme: str, name: str) -> dict[str, str]:
    file_system = {f"fs.{scheme}.impl": f"{_CLASSES}${name}", f"fs.{scheme}.impl.disable.cache": "true"}
    return file_system | dict.fromkeys(_COMMITTERS, f"{_CLASSES}${name}Committer")


@cache
def _compile_classes() -> tuple[str, Any]:
    """A jar for the executors, and a class loader for the driver."""
    compiler = internals.jvm().org.codehaus.janino.SimpleCompiler()
    compiler.cook((files(__package__) / f"{_CLASSES}.java").read_text())
    with zipfile.ZipFile(jar := scratch_folder() / "catsplit-output.jar", "w") as archive:
        for name, code in compiler.getBytecodes().items():
            archive.writestr(f"{name}.class", code)
    return str(jar), compiler.getClassLoader()
