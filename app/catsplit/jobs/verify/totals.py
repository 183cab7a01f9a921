"""Adding up the rows of each category on either engine: those of the inputs, and those of Parquet files."""

import io
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from isal import isal_zlib

from catsplit.core.errors import InputError
from catsplit.core.rejects import REASONS, Rejects
from catsplit.core.tally import Ledger, Position, Tally
from catsplit.engines import Engine
from catsplit.engines.in_process import SEGMENT_SIZE, InProcessEngine
from catsplit.input.pieces import Reading, divide
from catsplit.input.reader import Chunk, Misaligned, Reader, Segment
from catsplit.input.sources import Source, stored_size
from catsplit.jobs.split import REJECTED, Categories, CategoryTotals, Splitter, Total, sink_for
from catsplit.jobs.split_reader import SplitReader
from catsplit.jobs.verify.batches import InputBatch
from catsplit.kernel.blocks import Blocks, add_to_totals
from catsplit.kernel.memory import Ints, grown
from catsplit.kernel.rows import SKIPPED
from catsplit.kernel.strings import Strings
from catsplit.output.manifest import Category, Keys
from catsplit.output.names import Naming
from catsplit.progress import Progress

if TYPE_CHECKING:
    from catsplit.engines.spark.engine import SparkEngine

_HELD_SIZE = 32 << 20
_SEGMENT_SIZE = 128 << 20  # each numbers its categories afresh
_REJECT_PLACE = re.compile(rb"(?m)^[^\t\n]*\t\d+\t(?=(?:%b)\t)" % "|".join(map(re.escape, REASONS.values())).encode())


@dataclass
class RowTotals:
    """Of a run of consecutive rows."""

    written: CategoryTotals = field(default_factory=CategoryTotals)
    rejects: int = 0
    rejects_sum: int = 0

    def add(self, later: "RowTotals") -> None:
        self.written.add(later.written)
        self.rejects, self.rejects_sum = self.rejects + later.rejects, self.rejects_sum + later.rejects_sum


def sum_of_rejects(lines: bytes) -> int:
    """A checksum of a rejects file's lines. It ignores paths, line numbers and order: an input may have moved."""
    return sum(map(isal_zlib.crc32, _REJECT_PLACE.sub(b"", lines).split(b"\n")))


def total_batch(engine: Engine, batch: InputBatch, reader: SplitReader) -> RowTotals:
    summing = _SummingInput(batch.sources, batch.reading, reader, batch)
    try:
        return engine.execute(summing, None)
    except Misaligned:
        if pipe := next((source for source in batch.sources if source.size is None), None):
            raise InputError(f"The inputs must be read again, and {pipe.name} cannot be. Save it to a file.") from None
        for source in batch.sources:
            source.is_indivisible = True
        return engine.execute(summing, None)


def total_parquet_files(
    engine: Engine, reader: SplitReader, categories: list[Category], files: Mapping[str, Source]
) -> RowTotals:
    owners = {files[name].index: category.path for category in categories for name in category.files}
    sources = [replace(files[name], is_indivisible=True) for category in categories for name in category.files]
    return engine.execute(_SummingFiles(sources, reader.reading, reader, owners), None)


@dataclass(frozen=True)
class _Summing(ABC):
    sources: list[Source]
    reading: Reading
    reader: SplitReader

    @abstractmethod
    def total(self, segment: Segment, tally: Tally) -> RowTotals: ...

    def on_spark(self, engine: "SparkEngine", _: None) -> RowTotals:
        """One last task joins the segments' totals in input order, so the driver never holds them all."""
        from catsplit.engines.spark.job import SparkJob

        with Progress(stored_size(self.sources)) as progress:
            job = SparkJob(engine.context, Ledger([progress.watch]), progress)
            by_position = job.tallied(engine.segments(self.sources, self.reading), self._total_each)
            in_order = by_position.repartitionAndSortWithinPartitions(1, len).values()
            return job.run(in_order.mapPartitions(lambda totals: [_joined(totals)]).collect)[0]

    def _total_each(self, segments: Iterator[Segment], tally: Tally) -> Iterator[tuple[Position, RowTotals]]:
        return ((Position(each[0].source.index, each[0].start), self.total(each, tally)) for each in segments)


@dataclass(frozen=True)
class _SummingInput(_Summing):
    batch: InputBatch

    def in_process(self, engine: InProcessEngine, _: None) -> RowTotals:
        with Progress(stored_size(self.sources)) as progress:
            ledger = Ledger([progress.watch])
            totals = engine.read(
                self.sources, self.reading, lambda _, chunks, __: self._split(chunks), ledger, lambda: _SEGMENT_SIZE
            )
            return _joined(totals)

    def total(self, segment: Segment, tally: Tally) -> RowTotals:
        return self._split(Reader(self.reading).chunks(segment, tally))

    def _split(self, chunks: Iterator[Chunk]) -> RowTotals:
        rules, totals, lines = self.batch.rules, RowTotals(), np.zeros((0, 3), np.int64)
        categories, sink = Categories(rules), sink_for(Naming(), rules.columns, self.reader.parquet)
        splitter = Splitter(rules, categories, sink.partitioner(_HELD_SIZE))
        for chunk in self._up_to_ends(chunks):
            splitter.add(chunk)
            lines = grown(lines, len(categories.keys))
            if splitter.size > _HELD_SIZE:
                self._drain(splitter, totals, lines)
        self._drain(splitter, totals, lines)
        return replace(totals, written=CategoryTotals(categories.keys, lines))

    def _drain(self, splitter: Splitter, totals: RowTotals, lines: Ints) -> None:
        for blocks in splitter.take(splitter.categories()):
            if blocks.categories[0] == REJECTED:
                for rejects in Rejects.read_all(io.BytesIO(blocks.texts.text)):
                    totals.rejects += len(rejects.lines)
                    totals.rejects_sum += sum_of_rejects(rejects.to_lines("", 1))
            else:
                add_to_totals(self._texts(blocks), blocks.rows, blocks.categories, lines)
        splitter.clear()

    def _texts(self, blocks: Blocks) -> Strings:
        if not self.reader.parquet:
            return blocks.texts
        from catsplit.output.parquet_values import unpack

        lines = _as_lines(unpack(blocks.texts, self.reader.parquet))
        return Strings(lines.data, lines.offsets[np.cumsum([0, *blocks.rows])])

    def _up_to_ends(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        """Skips the rows that a source has gained since this batch."""
        position, offset = None, 0
        for chunk in chunks:
            if (end := self.batch.ends.get(index := chunk.position.source)) is not None:
                if chunk.position != position:
                    position, offset = chunk.position, max(chunk.position.start, self.sources[index].skip)
                chunk.rows.status[chunk.rows.starts[:-1].astype(np.int64) + offset >= end] = SKIPPED
                offset += chunk.rows.size
            yield chunk


@dataclass(frozen=True)
class _SummingFiles(_Summing):
    owners: dict[int, Keys]  # the category of each source

    def in_process(self, engine: InProcessEngine, _: None) -> RowTotals:
        segments = divide(self.sources, self.reading, SEGMENT_SIZE)
        return _joined(engine.in_order(partial(self.total, segment, Tally()) for segment in segments))

    def total(self, segment: Segment, tally: Tally) -> RowTotals:
        totals = defaultdict[Keys, Total](Total)
        for piece in segment:
            for batch in self.reader.read_batches(piece, tally):
                text, (rows, size, crc) = _as_lines(batch).text, totals[keys := self.owners[piece.source.index]]
                totals[keys] = Total(rows + len(batch), size + len(text), isal_zlib.crc32(text, crc))
        return RowTotals(CategoryTotals(list(totals), np.array(list(totals.values()), np.int64).reshape(-1, 3)))


def _as_lines(batch: Any) -> Strings:
    """Arrow rows as text that depends on their values alone."""
    import pyarrow.compute as pc

    return Strings.from_arrow(
        pc.binary_join_element_wise(*(each.cast("string").fill_null("\0") for each in batch.columns), "", "\x1f")
    )


def _joined(in_order: Iterable[RowTotals]) -> RowTotals:
    joined = RowTotals()
    for totals in in_order:
        joined.add(totals)
    return joined
