"""A count without Spark: a counter for each thread, and shards of totals that all threads add to."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

from catsplit.core.tally import Ledger, Tally
from catsplit.engines.in_process import InProcessEngine, PerThread
from catsplit.engines.processes import map_in_processes
from catsplit.formats import Format
from catsplit.input.pieces import Piece, Reading
from catsplit.input.reader import Chunk, Segment
from catsplit.input.sources import Source
from catsplit.jobs.counts.counter import Counter
from catsplit.jobs.counts.items import Items
from catsplit.jobs.counts.ranking import Ranking, Result
from catsplit.kernel.counting import Counts, Sum

CountSegments = Callable[[Iterator[Segment], Tally], Iterator[Counts]]

SHARDS = 64
RANGE_SIZE = 2 << 20  # is sorted within the cache
_FEW_ITEMS = 200_000  # so many are added up more quickly in one table


def count_in_process(
    engine: InProcessEngine, sources: list[Source], reading: Reading, items: Items, ranking: Ranking, ledger: Ledger
) -> "ThreadTotals":
    totals = ThreadTotals(engine, ranking, items, reading.format)

    def count(_: int, chunks: Iterator[Chunk], tally: Tally) -> None:
        totals.add(totals.counters.own().count(chunks, tally))

    with closing(engine.read(sources, reading, count, ledger)) as segments:
        deque(segments, maxlen=0)
    return totals.finish(ledger)


def count_in_processes(
    engine: InProcessEngine, segments: list[list[Piece]], count: CountSegments, totals: "ThreadTotals", ledger: Ledger
) -> "ThreadTotals":
    """Each segment is counted as a Spark task would count it."""
    for tables, tally in map_in_processes(partial(_count_segment, count), segments, min(engine.cores, len(segments))):
        ledger.add(tally)
        totals.add(tables)
    return totals.finish(ledger)


def _count_segment(count: CountSegments, segment: Segment) -> tuple[list[Counts], Tally]:
    tally: Tally = Tally()
    return list(count(iter([segment]), tally)), tally


class ThreadTotals:
    """Adds up the tables of counts that any thread gives it, until `finish`."""

    def __init__(self, engine: InProcessEngine, ranking: Ranking, items: Items, format: Format) -> None:
        self._engine, self._ranking = engine, ranking
        self.counters = PerThread(partial(Counter, items, format, engine.memory_per_thread))
        self._sums: dict[int, Sum] = {}
        self._locks = [threading.Lock() for _ in range(SHARDS)]
        self._shards: list[Counts] = []

    def add(self, tables: Iterable[Counts]) -> None:
        for table in tables:
            for shard, part in table.by_hash(SHARDS):
                with self._locks[shard]:
                    self._sums[shard] = self._sums.get(shard, Sum()) + Sum.of(part)

    def finish(self, ledger: Ledger) -> "ThreadTotals":
        def take(counter: Counter) -> tuple[Counts, Tally]:
            tally: Tally = Tally()
            return counter.take(tally), tally

        tables = []
        for table, tally in self._each(take, self.counters.take_all()):
            tables.append(table)
            ledger.add(tally)
        if not self._sums and sum(map(len, tables)) < _FEW_ITEMS:
            self._shards = [Counts.join(tables).summed()]
        else:
            deque(self._each(lambda table: self.add([table]), tables), maxlen=0)
            self._shards = list(self._each(Sum.total, [self._sums.pop(shard) for shard in list(self._sums)]))
        return self

    def map(self, function: Callable[[Counts], Result]) -> list[Result]:
        return list(self._each(function, self._shards.copy()))

    def ranges(self, function: Callable[[Counts], Result]) -> Iterator[Result]:
        ranking, ranges = self._ranking, defaultdict[int, list[Counts]](list)
        shards = list(self._each(ranking.candidates, self._shards))
        if not len(borders := ranking.find_borders(list(map(ranking.sample, shards)), RANGE_SIZE)):
            return iter([function(ranking.rank(shards))])
        for parts in self._each(lambda shard: list(ranking.by_range(borders, shard)), shards):
            for number, part in parts:
                ranges[number].append(part)
        return self._each(lambda parts: function(ranking.rank(parts)), [ranges.pop(each) for each in sorted(ranges)])

    def _each(self, function: Callable[[Any], Result], values: list[Any]) -> Iterator[Result]:
        """`map` on all threads. It empties the list, so that each value is freed once it has been used."""
        values.reverse()
        return self._engine.in_order(partial(function, values.pop()) for _ in range(len(values)))
