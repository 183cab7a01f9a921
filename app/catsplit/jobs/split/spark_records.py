"""The split's first stage on Spark: the records that a task sends, and what it tells the driver about them."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from catsplit.core.tally import Position, Tally
from catsplit.engines.spark.engine import TASK_SIZE
from catsplit.engines.spark.job import task_context
from catsplit.input.pieces import Reading
from catsplit.input.reader import Reader, Segment
from catsplit.jobs.split.splitter import REJECTED, Categories, SplitRules, Splitter
from catsplit.jobs.split.spread import Spread
from catsplit.jobs.split.totals import CategoryTotals, Total
from catsplit.kernel.blocks import add_to_totals
from catsplit.kernel.memory import Ints, grown
from catsplit.output.manifest import Keys
from catsplit.output.names import REJECTS
from catsplit.output.sink import Sink

Record = tuple[str, bytes, bytes]
SCHEMA = "cid string, position binary, block binary"

_BLOCK_SIZE = 192 << 10  # small enough for the JVM to treat as an ordinary object, even on a 1 GB heap


def parse_and_filter(
    reading: Reading,
    rules: SplitRules,
    sink: Sink,
    spread: Spread,
    segments: Iterator[Segment],
    tally: "Tally[Totals]",
) -> Iterator[Record]:
    """A record for each block, less its last LF, which the text writer puts back."""
    reader, categories = Reader(reading), Categories(rules)
    splitter, tally.details = Splitter(rules, categories, sink.partitioner(TASK_SIZE)), Totals()
    cids, serial = {REJECTED: REJECTS}, 0

    def records(start: Position, totals: Ints) -> Iterator[Record]:
        nonlocal serial
        for blocks in splitter.take(splitter.categories(), _BLOCK_SIZE):
            add_to_totals(blocks.texts, blocks.rows, blocks.categories, totals)
            for category, _, block in blocks.each():
                if category not in cids and sink.header and sink.part_size is None:
                    yield spread.cid(categories.keys[category], start), b"", sink.header[:-1]
                if category not in cids or categories.keys[category] in spread.giants:
                    cids[category] = spread.cid(categories.keys[category], start)
                serial += 1
                yield cids[category], struct.pack(">IQQ", *start, serial), bytes(block[:-1])
        splitter.clear()

    for segment in segments:
        start, end, totals = Position(segment[0].source.index, segment[0].start), None, np.zeros((0, 3), np.int64)
        for chunk in reader.chunks(segment, tally):
            splitter.add(chunk)
            end, totals = chunk.next_position, grown(totals, len(categories.keys))
            if splitter.size > min(categories.worthwhile_size, 2 * TASK_SIZE):
                yield from records(start, totals)
        if end:
            yield from records(start, totals)
            tally.details.add(_SegmentTotals(start, end, CategoryTotals(categories.keys, totals)))
    if tally.rejected:
        tally.details.tasks_with_rejects.append(task_context().partitionId())


class _SegmentTotals(NamedTuple):
    start: Position
    end: Position
    totals: CategoryTotals

    def followed_by(self, later: "_SegmentTotals") -> "_SegmentTotals":
        self.totals.add(later.totals)
        return self._replace(end=later.end)


@dataclass
class Totals:
    """What the tasks sent to each category. CRCs add up only in order, so segments are joined to their neighbours."""

    by_start: dict[Position, _SegmentTotals] = field(default_factory=dict)
    starts_by_end: dict[Position, Position] = field(default_factory=dict)
    tasks_with_rejects: list[int] = field(default_factory=list)

    def __add__(self, other: "Totals") -> "Totals":
        self.tasks_with_rejects += other.tasks_with_rejects
        for segment in other.by_start.values():
            self.add(segment)
        return self

    def add(self, segment: _SegmentTotals) -> None:
        if before := self.starts_by_end.pop(segment.start, None):
            segment = self.by_start.pop(before).followed_by(segment)
        if after := self.by_start.pop(segment.end, None):
            segment = segment.followed_by(after)
        self.by_start[segment.start], self.starts_by_end[segment.end] = segment, segment.start

    @property
    def least_categories(self) -> int:
        return max((len(segment.totals) for segment in self.by_start.values()), default=0)

    def joined(self) -> dict[Keys, Total]:
        joined = CategoryTotals()
        for _, segment in sorted(self.by_start.items()):
            joined.add(segment.totals)
        return joined.by_category()
