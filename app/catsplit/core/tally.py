"""Counts that add up: each task makes a tally, and the driver's ledger sums them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from isal import isal_zlib

from catsplit.core.arrays import NO_INTS, Ints, binary_array, encode, sums, take, to_numpy
from catsplit.core.chunk import Chunk, Position
from catsplit.core.errors import CatsplitError

LISTED_REJECTS = 10_000


class SpanTally(NamedTuple):
    position: Position
    lines: int
    size: int
    crc: int


@dataclass(frozen=True)
class KeyTotals:
    keys: pa.BinaryArray = field(default_factory=lambda: binary_array([]))
    rows: Ints = field(default_factory=NO_INTS.copy)
    sizes: Ints = field(default_factory=NO_INTS.copy)

    def __add__(self, other: "KeyTotals") -> "KeyTotals":
        if not len(other.keys):
            return self
        keys, codes = encode(pa.concat_arrays([self.keys, other.keys]))
        rows, sizes = np.concatenate([self.rows, other.rows]), np.concatenate([self.sizes, other.sizes])
        return KeyTotals(keys, sums(codes, len(keys), rows), sums(codes, len(keys), sizes))

    def __iter__(self) -> Iterator[tuple[bytes, int, int]]:
        """In the order of the keys, in which later steps want them."""
        order = to_numpy(pc.sort_indices(self.keys))
        keys, rows, sizes = take(self.keys, order), self.rows[order], self.sizes[order]
        return zip(keys.to_pylist(), rows.tolist(), sizes.tolist(), strict=True)


@dataclass
class Tally:
    written: int = 0
    skipped: int = 0
    rejected: Counter[str] = field(default_factory=Counter)  # by reason
    stored_size: int = 0
    spans: list[SpanTally] = field(default_factory=list)
    categories: KeyTotals = field(default_factory=KeyTotals)
    first_rejects: pa.RecordBatch | None = None  # for jobs whose rejects do not travel as blocks
    reports: list[Any] = field(default_factory=list)  # whatever else a job's tasks tell the driver
    error: CatsplitError | None = None  # why a Spark task stopped early

    @property
    def read(self) -> int:
        return self.written + self.rejected.total() + self.skipped

    def add(self, other: "Tally") -> None:
        self.written += other.written
        self.skipped += other.skipped
        self.rejected.update(other.rejected)
        self.stored_size += other.stored_size
        self.spans += other.spans
        self.reports += other.reports
        self.categories += other.categories
        if other.first_rejects is not None:
            both = pa.concat_batches(
                [batch for batch in (self.first_rejects, other.first_rejects) if batch is not None]
            )
            order = pc.sort_indices(both, [(name, "ascending") for name in (*Position._fields, "line")])
            self.first_rejects = both.take(order[:LISTED_REJECTS])


def tally_spans(chunk: Chunk, line_ends: Ints = NO_INTS) -> Tally:
    """What line numbers and content fingerprints are later summed from."""
    bounds = chunk.bounds
    lines = np.diff(np.searchsorted(line_ends, bounds)).tolist()
    spans = [
        SpanTally(span.position, count, span.size, isal_zlib.crc32(chunk.data[start : start + span.size].data))
        for span, start, count in zip(chunk.spans, bounds.tolist(), lines, strict=False)
    ]
    return Tally(stored_size=sum(span.stored_size for span in chunk.spans), spans=spans)


class Ledger:
    """The sum of a run's tallies. A watcher sees it after each one, and stops the run by raising."""

    def __init__(self, watchers: Sequence[Callable[[Tally], None]] = ()) -> None:
        self.total = Tally()
        self._watchers = watchers

    def add(self, tally: Tally) -> None:
        if tally.error:
            raise tally.error
        self.total.add(tally)
        for watch in self._watchers:
            watch(self.total)

    def first_lines(self) -> dict[Position, int]:
        """The line number at which each span starts."""
        numbers = {}
        for _, spans in self._spans_by_source():
            line = 1
            for span in spans:
                numbers[span.position] = line
                line += span.lines
        return numbers

    def checksums(self) -> dict[int, tuple[int, int]]:
        """The size and CRC-32 of each source's text, however it was cut up."""
        checksums = {}
        for source, spans in self._spans_by_source():
            size = crc = 0
            for span in spans:
                size, crc = size + span.size, isal_zlib.crc32_combine(crc, span.crc, span.size)
            checksums[source] = size, crc
        return checksums

    def _spans_by_source(self) -> Iterator[tuple[int, Iterator[SpanTally]]]:
        return groupby(sorted(self.total.spans), lambda span: span.position.source)
