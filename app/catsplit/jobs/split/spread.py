"""Giant categories on Spark. One task writes each cid, so a category that is larger than a task gets several: one for
each range of the input. Its parts then sort in row order."""

import heapq
import logging
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from catsplit.core.tally import Ledger, Position, Tally
from catsplit.core.text import format_size, quoted
from catsplit.engines.spark.engine import SparkEngine
from catsplit.engines.spark.job import SparkJob
from catsplit.input.pieces import Reading
from catsplit.input.reader import Reader, Segment
from catsplit.jobs.split.splitter import REJECTED, Categories, SplitRules, Splitter
from catsplit.kernel.blocks import Partitioner
from catsplit.output.manifest import Keys
from catsplit.output.names import token
from catsplit.output.sink import Sink

if TYPE_CHECKING:
    from pyspark import RDD

log = logging.getLogger("catsplit.split")

SMALLEST_GIANT = 16 << 20

_LARGEST_OF_A_SAMPLE = 200
_CIDS_TRIED_PER_TASK = 24


class _Ranges(NamedTuple):
    cuts: list[Position]  # where each range but the first starts
    cids: list[str]


class _Sample(NamedTuple):
    start: Position  # of a task's input
    shares: list[tuple[Keys, float]]  # of its first chunk's rows


@dataclass(frozen=True)
class Spread:
    giants: dict[Keys, _Ranges] = field(default_factory=dict)

    def cid(self, keys: Keys, position: Position) -> str:
        ranges = self.giants.get(keys)
        return ranges.cids[bisect_right(ranges.cuts, position)] if ranges else token(keys)

    def cids(self, keys: Keys) -> list[str]:
        """The category's cids, in input order. Some may have no rows."""
        return self.giants[keys].cids if keys in self.giants else [token(keys)]


def plan_spread(
    engine: SparkEngine, text: "RDD[Segment]", size: int, tasks: int, reading: Reading, rules: SplitRules, sink: Sink
) -> Spread:
    """Find giants by sampling the start of each task's input. A poor estimate costs time, and changes no row."""
    if not sink.naming.in_parts or size <= SMALLEST_GIANT or text.getNumPartitions() < 2:
        return Spread()
    job = SparkJob(engine.context, Ledger())
    samples = sorted(job.run(job.tallied(text, partial(_sample, reading, rules)).collect))
    found: dict[Keys, list[tuple[Position, float]]] = defaultdict(list)
    for start, shares in samples:
        for keys, share in shares:
            found[keys].append((start, share * size / len(samples)))

    mean, cuts, range_sizes = size / tasks, dict[Keys, list[Position]](), dict[tuple[Keys, int], float]()
    for keys, estimates in found.items():
        if len(estimates) > 1 and sum(estimate for _, estimate in estimates) > max(mean, SMALLEST_GIANT):
            cuts[keys], filled = [], 0.0
            for start, estimate in estimates:
                if filled and filled + estimate > mean:
                    cuts[keys].append(start)
                    filled = 0
                range_sizes[keys, len(cuts[keys])] = filled = filled + estimate
    if not cuts:
        return Spread()
    cids = _balanced_cids(engine, range_sizes, tasks)
    return Spread(
        {keys: _Ranges(cut, [cids[keys, each] for each in range(len(cut) + 1)]) for keys, cut in cuts.items()}
    )


class BottleneckWatch:
    """Where a category must be one file: warns once, as writing begins, if one task has most of the work."""

    def __init__(self, cores: int, stored_size: int) -> None:
        self._cores, self._nearly_all, self._has_looked = cores, 0.9 * stored_size, False

    def __call__(self, tally: Tally) -> None:
        if self._has_looked or not tally.details or tally.stored_size < self._nearly_all:
            return
        self._has_looked, sizes = True, {keys: total.size for keys, total in tally.details.joined().items()}
        keys, total = max(sizes, key=sizes.__getitem__, default=()), sum(sizes.values())
        if sizes.get(keys, 0) > max(1.5 * total / self._cores, SMALLEST_GIANT):
            log.warning(
                "The category %s has %.0f%% of the bytes (%s), and the job waits for the one task that writes it. "
                "With --max-file-size, all tasks would share it",
                quoted("/".join(keys)),
                100 * sizes[keys] / total,
                format_size(sizes[keys]),
            )


def _sample(reading: Reading, rules: SplitRules, segments: Iterator[Segment], _: Tally) -> Iterator[_Sample]:
    for segment in segments:
        for chunk in Reader(reading).chunks(segment, Tally()):
            categories, sizes = Categories(rules), Counter[Keys]()
            splitter = Splitter(rules, categories, Partitioner(chunk.rows.size))
            splitter.add(chunk)
            for blocks in splitter.take(splitter.categories(), chunk.rows.size):
                for category, rows, _block in blocks.each():
                    if category != REJECTED:
                        sizes[categories.keys[category]] += rows
            shares = [(keys, rows / len(chunk.rows)) for keys, rows in sizes.most_common(_LARGEST_OF_A_SAMPLE)]
            yield _Sample(Position(segment[0].source.index, segment[0].start), shares)
            return


def _balanced_cids(
    engine: SparkEngine, sizes: dict[tuple[Keys, int], float], tasks: int
) -> dict[tuple[Keys, int], str]:
    """`repartition` sends a cid to the task that its hash names, so by chance a task could get several large ranges.

    Each range gets a cid that hashes to the task with the least so far.
    """
    candidates = engine.session.range(_CIDS_TRIED_PER_TASK * tasks, numPartitions=1)
    unused: dict[int, list[str]] = defaultdict(list)
    for cid, task in (
        candidates.selectExpr("concat('_r', id) AS cid").selectExpr("cid", f"pmod(hash(cid), {tasks})").collect()
    ):
        unused[task].append(cid)
    loads, cids = [(0.0, task) for task in sorted(unused)], {}
    for name in sorted(sizes, key=sizes.__getitem__, reverse=True):
        load, task = heapq.heappop(loads)
        cids[name] = unused[task].pop()
        if unused[task]:
            heapq.heappush(loads, (load + sizes[name], task))
    return cids
