"""The split without Spark: each thread groups a segment of the input in memory, and appends it to the files.

Categories are divided into shards, each with a writer. A segment uses a writer only after the segment before it has,
so rows keep their order while all threads write at once.
"""

import os
import resource
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import chain

from catsplit.core.tally import Ledger, Tally
from catsplit.engines.in_process import InProcessEngine, PerThread
from catsplit.input.pieces import Reading
from catsplit.input.reader import Chunk
from catsplit.input.sources import Source
from catsplit.jobs.split.splitter import REJECTED, Categories, SplitRules, Splitter
from catsplit.output.sink import Sink
from catsplit.output.staged import StagedCategory, StagedSplit

_SHARDS_PER_THREAD, _MOST_SHARDS = 4, 32  # each shard costs a segment some Python, which runs on one thread
_MOST_OPEN = 50_000
_STAGED_REJECTS = "_rejected"


def split_in_process(
    engine: InProcessEngine,
    sources: list[Source],
    reading: Reading,
    rules: SplitRules,
    sink: Sink,
    staging: str,
    ledger: Ledger,
) -> StagedSplit:
    categories, memory = Categories(rules), engine.memory_per_thread
    shards = min(_SHARDS_PER_THREAD * engine.cores, _MOST_SHARDS)
    writers = [sink.open(staging, categories.keys, _spare_descriptors(engine.cores) // shards) for _ in range(shards)]
    loads = [0] * shards  # the bytes that each writer has been given
    turns, splitters = _Turns(shards), PerThread(lambda: Splitter(rules, categories, sink.partitioner(memory)))

    def segment_size() -> int:
        return min(categories.worthwhile_size, memory * 2 // 3)

    def write(number: int, splitter: Splitter, is_last: bool) -> None:
        held = splitter.categories()
        own_shards = held % shards

        def write_shard(shard: int) -> None:
            for blocks in splitter.take(held[own_shards == shard]):
                if blocks.categories[0] != REJECTED:
                    writers[shard].write(blocks)
                    loads[shard] += len(blocks.texts.text)
                else:
                    with open(f"{staging}/{_STAGED_REJECTS}", "ab") as file:
                        file.write(blocks.texts.text)

        turns.write(number, write_shard, is_last)
        splitter.clear()

    def split_segment(number: int, chunks: Iterator[Chunk], _: Tally) -> None:
        splitter = splitters.own()
        for chunk in chunks:
            splitter.add(chunk)
            if splitter.size > memory:
                write(number, splitter, is_last=False)
        write(number, splitter, is_last=True)

    def complete(shard: int) -> list[StagedCategory]:
        return list(writers[shard].staged())

    def stop() -> None:
        turns.fail(CancelledError())
        for writer in writers:
            writer.stop()

    with ExitStack() as stack:
        for writer in writers:
            stack.enter_context(closing(writer))
        segments = engine.read(sources, reading, split_segment, ledger, segment_size, stop)
        deque(stack.enter_context(closing(segments)), maxlen=0)
        splitters.take_all()  # completing the files may need their memory
        # A writer may have left most of its work until now. The longest starts first, and the others run beside it.
        longest_first = sorted(range(shards), key=loads.__getitem__, reverse=True)
        staged = engine.run_all([partial(complete, shard) for shard in longest_first], stop)
    return StagedSplit(list(chain.from_iterable(staged)), _STAGED_REJECTS if ledger.total.rejected else None)


@dataclass
class _Waiting:
    """A segment's rows, which are ready to be written."""

    write: Callable[[int], None]  # takes a shard
    is_last: bool  # no more rows of that segment follow
    shards: set[int]  # those that are left


class _Turns:
    """Gives each shard's writer to the segments in order. A thread that must wait writes for other segments."""

    def __init__(self, shards: int) -> None:
        self._holders = [0] * shards  # the segment whose turn it is
        self._waiting: dict[int, _Waiting] = {}  # by segment
        self._busy: set[int] = set()
        self._failure: BaseException | None = None
        self._changed = threading.Condition()

    def write(self, segment: int, write: Callable[[int], None], is_last: bool) -> None:
        """Returns once `write` has been called for every shard, on whichever threads."""
        with self._changed:
            self._waiting[segment] = _Waiting(write, is_last, set(range(len(self._holders))))
        while (shard := self._claim(segment)) is not None:
            rows = self._waiting[self._holders[shard]]
            try:
                rows.write(shard)
            except BaseException as error:
                self.fail(error)
            with self._changed:
                self._busy.remove(shard)
                rows.shards.remove(shard)
                self._holders[shard] += rows.is_last
                if self._failure or not rows.shards:
                    self._changed.notify_all()

    def fail(self, error: BaseException) -> None:
        with self._changed:
            self._failure = self._failure or error
            self._changed.notify_all()

    def _claim(self, segment: int) -> int | None:
        with self._changed:
            while self._waiting[segment].shards and not self._failure:
                ready = [
                    (holder, shard)
                    for shard, holder in enumerate(self._holders)
                    if holder in self._waiting and shard in self._waiting[holder].shards
                    if shard not in self._busy
                ]
                if ready:
                    self._busy.add(shard := min(ready)[1])
                    self._changed.notify(len(ready) > 1)  # waking all for each shard would cost more than the writes
                    return shard
                self._changed.wait()
            if self._failure:
                self._changed.wait_for(lambda: not self._busy)  # another thread may be reading this one's rows
                raise self._failure
            del self._waiting[segment]
            self._changed.notify()
            return None


def _spare_descriptors(threads: int) -> int:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return min(_MOST_OPEN, _MOST_OPEN if limit < 0 else limit * 7 // 8 - 200 - 3 * threads - len(os.listdir("/dev/fd")))
