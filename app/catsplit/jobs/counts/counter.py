"""The map side of a count on any engine: from chunks to tables of (item, count) pairs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from catsplit.core.arrays import Mask, cut_out, encode, is_utf8, take
from catsplit.core.chunk import Chunk
from catsplit.core.counts import Counts
from catsplit.core.hot_items import HotItems
from catsplit.core.rejects import NOT_UTF8
from catsplit.core.tally import Tally
from catsplit.input.plan import Reading
from catsplit.input.sources import Source
from catsplit.jobs.counts.finders import Finder
from catsplit.jobs.counts.found import tally_chunk

_HELD_SIZE = 12 << 20
_UNSUMMED = 7  # batches that go on as they are, after one in which hardly any item came twice


@dataclass(frozen=True)
class CountPlan:
    sources: list[Source]
    reading: Reading
    find: Finder
    respell: Callable[[Counts], Counts]
    unit: str  # what the tally counts

    def count(self, runs: Iterable[Iterable[Chunk]], tally: Tally) -> Iterator[Counts]:
        counter = Counter(self)
        for run in runs:
            for chunk in run:
                yield from counter.add(chunk, tally)
        yield from counter.finish(tally)


class Counter:
    """Serves one task or thread. Common items stay here until the end; the others are handed on in batches."""

    def __init__(self, plan: CountPlan) -> None:
        self._plan, self._hot = plan, HotItems()
        self._held: list[Counts] = []
        self._held_size = self._chunks = self._unsummed = 0

    def add(self, chunk: Chunk, tally: Tally) -> list[Counts]:
        found = self._plan.find(chunk)
        missed = self._hot.count(found.data, found.starts, found.ends, found.weights)
        items, rejected = cut_out(found.data, found.starts[missed], found.ends[missed]), found.rejected
        tally.written += len(found.starts)
        tally.skipped += found.skipped
        if (is_text := _which_are_text(items)) is not None:  # only text is admitted, so hot items need no check
            rejected = rejected | {NOT_UTF8: found.in_chunk(found.starts[missed[~is_text]])}
            tally.written -= len(rejected[NOT_UTF8])
            items, missed = take(items, np.flatnonzero(is_text)), missed[is_text]
        tally.add(tally_chunk(chunk, rejected, found.line_ends))
        self._chunks += 1
        if self._chunks.bit_count() <= 2:  # ever more rarely, since common items come early
            self._hot.admit(found.data, found.starts[missed], found.ends[missed])
        self._held.append(Counts(items, np.ones(len(items), int) if found.weights is None else found.weights[missed]))
        self._held_size += self._held[-1].size
        return [self._hand_on(tally)] if self._held_size > _HELD_SIZE else []

    def finish(self, tally: Tally) -> list[Counts]:
        self._held.append(self._hot.counts())
        return [self._hand_on(tally)]

    def _hand_on(self, tally: Tally) -> Counts:
        table, self._held, self._held_size = Counts.join(self._held), [], 0
        if self._unsummed:
            self._unsummed -= 1
        else:
            pairs, table = len(table), table.summed()
            self._unsummed = _UNSUMMED if len(table) > 0.9 * pairs else 0
        respelled = self._plan.respell(table)
        tally.written += int(respelled.counts.sum() - table.counts.sum())  # segmenting makes more words
        return respelled


def _which_are_text(items: pa.BinaryArray) -> Mask | None:
    """None if all are."""
    try:
        items.cast(pa.string())
    except pa.ArrowInvalid:
        distinct, codes = encode(items)
        return is_utf8(distinct).take(codes)
    return None
