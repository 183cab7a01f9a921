"""The split's second stage on Spark, for each sink: from shuffled blocks to files that agree with the ledger."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from isal import isal_zlib

from catsplit.core.text import quoted
from catsplit.engines.spark.engine import SparkEngine
from catsplit.engines.spark.job import ListParam, SparkJob
from catsplit.engines.spark.writing import WrittenFile, arrow_functions, as_ordered_text, data_frame, write_partitions
from catsplit.jobs.run import Run
from catsplit.jobs.split.spark_records import SCHEMA, Record, Totals
from catsplit.jobs.split.spread import Spread
from catsplit.output.manifest import Keys
from catsplit.output.names import REJECTS
from catsplit.output.sink import PartCutter, Sink
from catsplit.output.staged import StagedCategory, StagedFile, StagedSplit, mismatch
from catsplit.output.text_sink import TextSink

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark import RDD, Accumulator
    from pyspark.sql import DataFrame, DataFrameWriter

    from catsplit.output.parquet_sink import ParquetSink

_BATCH_SIZE = 2 << 20


class _PartTotal(NamedTuple):
    """The blocks that went into one file."""

    cid: str
    size: int
    crc: int


class SinkOnSpark(ABC):
    def __init__(self, sink: Any, engine: SparkEngine, job: SparkJob, run: Run, spread: Spread) -> None:
        self._sink, self._engine, self._job, self._run, self._spread = sink, engine, job, run, spread
        self._storage, self._staging = run.target.storage, run.target.staging
        self._cut = engine.context.accumulator([], ListParam())  # of `_PartTotal`

    def to_shuffle(self, records: "RDD[Record]") -> "RDD[Record]":
        return records

    @abstractmethod
    def in_input_order(self, blocks: "DataFrame") -> "DataFrame":
        """What the files hold, sorted by `cid` and then as in the input."""

    @abstractmethod
    def save_and_check(self, writer: "DataFrameWriter") -> StagedSplit:
        """Run the job."""

    @property
    def _totals(self) -> Totals:
        return self._run.ledger.total.details or Totals()

    def _parts_by_category(self, written: dict[str, WrittenFile]) -> Iterator[tuple[Keys, int, int, list[_PartTotal]]]:
        """Each category's rows, bytes and parts. The parts must add up to what the first stage sent, in order."""
        cut, left = {part.cid: part for part in self._cut.value}, len(written.keys() - {REJECTS})
        for keys, (rows, size, crc) in self._totals.joined().items():
            cids = self._spread.cids(keys)
            parts = [part for cid in cids for part in _parts_of(cid, cut)] if cut else [_PartTotal(cids[0], size, crc)]
            joined_crc, left = 0, left - len(parts)
            for part in parts:
                joined_crc = isal_zlib.crc32_combine(joined_crc, part.crc, part.size)
            if (sum(part.size for part in parts), joined_crc) != (size, crc) or any(
                p.cid not in written for p in parts
            ):
                raise mismatch(f"the category {quoted('/'.join(keys))}")
            yield keys, rows, size, parts
        if left:
            raise mismatch("the number of files")


class TextFiles(SinkOnSpark):
    _sink: TextSink

    def in_input_order(self, blocks: "DataFrame") -> "DataFrame":
        if self._sink.part_size is not None:
            with arrow_functions():
                cut = partial(_text_parts, self._sink, self._cut)
                blocks = blocks.sortWithinPartitions("cid", "position").mapInArrow(cut, SCHEMA)
        elif self._sink.header:
            blocks = blocks.dropDuplicates(["cid", "position"])  # every task sent each of its categories a header
        return as_ordered_text(blocks, "cid")

    def save_and_check(self, writer: "DataFrameWriter") -> StagedSplit:
        header, compress = self._sink.header, self._sink.naming.compress
        written = write_partitions(self._job, writer, self._storage, self._staging, compress)

        def staged(part: _PartTotal) -> StagedFile:
            (path, size), crc = written[part.cid], isal_zlib.crc32_combine(isal_zlib.crc32(header), part.crc, part.size)
            text_size = len(header) + part.size
            return (
                StagedFile(path, None, text_size, crc, "gzip") if compress else StagedFile(path, size, text_size, crc)
            )

        categories = [
            StagedCategory(keys, rows, size, list(map(staged, parts)))
            for keys, rows, size, parts in self._parts_by_category(written)
        ]
        return StagedSplit(categories, written[REJECTS].path if REJECTS in written else None)


class ParquetFiles(SinkOnSpark):
    """Rejects have no place in a Parquet write, so the tasks that met any read their input again for them."""

    _sink: "ParquetSink"

    def to_shuffle(self, records: "RDD[Record]") -> "RDD[Record]":
        self._records = records
        return records.filter(lambda record: record[0] != REJECTS)

    def in_input_order(self, blocks: "DataFrame") -> "DataFrame":
        import pyarrow as pa

        from catsplit.engines.spark.parquet import spark_schema

        cid, position = self._unused_name("cid"), self._unused_name("position")
        schema = pa.schema([(cid, pa.string()), (position, pa.int64()), *self._sink.schema])
        with arrow_functions():
            unpacked = partial(_parquet_rows, self._sink, schema, self._cut)
            rows = blocks.sortWithinPartitions("cid", "position").mapInArrow(unpacked, spark_schema(schema))
        return rows.sortWithinPartitions(cid, position).drop(position)

    def save_and_check(self, writer: "DataFrameWriter") -> StagedSplit:
        from catsplit.engines.spark.parquet import measure_parquet, write_parquet

        writer = writer.partitionBy(self._unused_name("cid"))  # the data may have a column of that name
        written = write_parquet(self._job, writer, self._storage, self._staging)
        measured = measure_parquet(self._engine, self._job, self._storage, self._staging, written.values())
        categories = []
        for keys, rows, size, parts in self._parts_by_category(written):
            files = [(*written[part.cid], part.size) for part in parts]
            if sum(measured[path].rows for path, _, _ in files) != rows:
                raise mismatch(f"the category {quoted('/'.join(keys))}")
            staged = [StagedFile(*file, measured[file[0]].crc32, "parquet") for file in files]
            categories.append(StagedCategory(keys, rows, size, staged))
        return StagedSplit(categories, self._save_rejects())

    def _save_rejects(self) -> str | None:
        if not (tasks := frozenset(self._totals.tasks_with_rejects)):
            return None
        rejects = self._records.mapPartitionsWithIndex(
            lambda task, records: (record for record in (records if task in tasks else ()) if record[0] == REJECTS)
        )
        writer = as_ordered_text(data_frame(self._engine.session, rejects, SCHEMA).repartition(1), "cid").write
        written = write_partitions(self._job, writer.partitionBy("cid"), self._storage, f"{self._staging}/_rejected")
        return f"_rejected/{written[REJECTS].path}" if written else None

    def _unused_name(self, name: str) -> str:
        taken = {column.name.casefold() for column in self._sink.columns}
        return next(choice for number in count() if (choice := f"{name}{number or ''}") not in taken)


def files_for(sink: Sink, engine: SparkEngine, job: SparkJob, run: Run, spread: Spread) -> SinkOnSpark:
    return (TextFiles if isinstance(sink, TextSink) else ParquetFiles)(sink, engine, job, run, spread)


def _cut_parts(
    sink: Sink, cut: "Accumulator[Any]", batches: Iterable["pa.RecordBatch"]
) -> Iterator[list[tuple[str, bool, memoryview]]]:
    """Runs in a task, on sorted blocks. Gives lists of pieces: each one's part, whether it opens that, and its rows."""
    cutter, numbers, totals = PartCutter(sink), dict[str, int](), dict[str, tuple[int, int]]()
    pieces, held = [], 0
    for batch in batches:
        for cid, block in zip(batch["cid"].to_pylist(), batch["block"].to_pylist(), strict=True):
            text = memoryview(block + b"\n")
            for opens_part, piece in [(False, text)] if cid == REJECTS else cutter.cut(cid, text):
                numbers[cid] = numbers.get(cid, -opens_part) + opens_part
                size, crc = totals.get(part := _part_cid(cid, numbers[cid]), (0, 0))
                totals[part] = size + len(piece), isal_zlib.crc32(piece, crc)
                pieces.append((part, opens_part, piece))
            if (held := held + len(text)) >= _BATCH_SIZE:
                yield pieces
                pieces, held = [], 0
    if pieces:
        yield pieces
    cut.add([_PartTotal(cid, *total) for cid, total in totals.items()])


def _text_parts(sink: Sink, cut: "Accumulator[Any]", batches: Iterable["pa.RecordBatch"]) -> Iterator["pa.RecordBatch"]:
    import pyarrow as pa

    serials = count()
    for pieces in _cut_parts(sink, cut, batches):
        records = [(cid, next(serials).to_bytes(8), sink.header * opens + rows[:-1]) for cid, opens, rows in pieces]
        yield pa.record_batch(list(map(list, zip(*records, strict=True))), names=["cid", "position", "block"])


def _parquet_rows(
    sink: "ParquetSink", schema: "pa.Schema", cut: "Accumulator[Any]", batches: Iterable["pa.RecordBatch"]
) -> Iterator["pa.RecordBatch"]:
    import pyarrow as pa

    from catsplit.output.parquet_values import unpack

    done = 0
    for pieces in _cut_parts(sink, cut, batches):
        cids, _, blocks = zip(*pieces, strict=True)
        rows = unpack(packed := b"".join(blocks), sink.columns)
        owners = np.searchsorted(np.cumsum(list(map(len, blocks))), sink.row_ends(memoryview(packed)))
        positions, done = np.arange(done, done + len(rows)), done + len(rows)
        yield pa.record_batch([pa.array(cids).take(owners), pa.array(positions), *rows.columns], schema=schema)


def _part_cid(cid: str, number: int) -> str:
    return f"_{number}.{cid}" if number else cid


def _parts_of(cid: str, cut: dict[str, _PartTotal]) -> Iterator[_PartTotal]:
    for number in count():
        if not (part := cut.get(_part_cid(cid, number))):
            return
        yield part
