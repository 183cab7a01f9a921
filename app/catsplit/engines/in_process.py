"""The in-process engine: a thread for each core, since the kernel releases the GIL."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import closing
from functools import partial
from typing import Any, Generic, Self, TypeVar

from catsplit.core.tally import Ledger, Tally
from catsplit.engines import Context, Executable
from catsplit.engines.resources import count_cores, memory_limit
from catsplit.input.pieces import Piece, Reading, cut, text_size
from catsplit.input.reader import Chunk, OpenPiece, Reader, Segment, cut_stream
from catsplit.input.sources import Source
from catsplit.storage import Storage
from catsplit.storage.local import LOCAL
from catsplit.storage.paths import local_path

Result = TypeVar("Result")

SEGMENT_SIZE = 16 << 20

_MEMORY, _MEMORY_PER_THREAD, _MOST_MEMORY = 500 << 20, 10 << 20, 1100 << 20
_SMALLEST_SHARE = 32 << 20  # of the memory, for a thread to be worth starting
_STREAM_SHARE = 3  # a stream's segments wait in memory, so they are smaller by this factor


class PerThread(Generic[Result]):
    """An object for each thread, which is made on first use and keeps its buffers from call to call."""

    def __init__(self, make: Callable[[], Result]) -> None:
        self._made = defaultdict[int, Result](make)

    def own(self) -> Result:
        return self._made[threading.get_ident()]

    def take_all(self) -> list[Result]:
        return [self._made.pop(thread) for thread in list(self._made)]


class InProcessEngine:
    def __init__(self, threads: int | None = None) -> None:
        cores = threads or count_cores()
        # What a job may hold in buffers, over all threads. Python, the readers and the page cache need the rest.
        self.memory = min(_MEMORY + cores * _MEMORY_PER_THREAD, _MOST_MEMORY, memory_limit() // 3)
        most_at_once = max(self.memory // _SMALLEST_SHARE, 1)
        self.cores = threads or min(cores, most_at_once)
        self.memory_per_thread = self.memory // min(self.cores, most_at_once)
        self._most_ahead = min(self.cores + max(self.cores // 4, 1), most_at_once)
        self.versions = {"engine": "in-process"}
        self._threads = ThreadPoolExecutor(self.cores, "catsplit")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(cancel_futures=True)

    def locate(self, path: str) -> tuple[Storage, str]:
        return LOCAL, local_path(path)

    def execute(self, job: Executable[Context, Result], run: Context) -> Result:
        return job.in_process(self, run)

    def run_all(self, calls: Iterable[Callable[[], Result]], stop: Callable[[], None]) -> list[Result]:
        """The results of the calls. On the first failure, `stop` is called to hurry those that are running."""
        submitted: list[Future[Result]] = []
        try:
            submitted.extend(map(self._threads.submit, calls))
            for call in as_completed(submitted):
                call.result()
        except BaseException:
            _abandon(submitted, stop)
            raise
        return [call.result() for call in submitted]

    def in_order(
        self, calls: Iterable[Callable[[], Result]], stop: Callable[[], None] = lambda: None
    ) -> Generator[Result, None, None]:
        """The results of the calls, which start in order and run only a little ahead of the reader.

        No call outlives the iterator. If it ends early, `stop` is called to hurry those that are running.
        """
        ahead: deque[Future[Result]] = deque()
        try:
            for call in calls:
                ahead.append(self._threads.submit(call))
                if len(ahead) > self._most_ahead:
                    yield ahead[0].result()
                    ahead.popleft()
            while ahead:
                yield ahead[0].result()
                ahead.popleft()
        finally:
            if ahead:
                _abandon(ahead, stop)

    def read(
        self,
        sources: list[Source],
        reading: Reading,
        work: Callable[[int, Iterator[Chunk], Tally], Result],
        ledger: Ledger,
        segment_size: Callable[[], int] = lambda: SEGMENT_SIZE,
        stop: Callable[[], None] = lambda: None,
    ) -> Generator[Result, None, None]:
        """The result of `work(number, chunks, tally)` for each segment of the input, in input order."""
        readers, has_stopped = PerThread(partial(Reader, reading)), threading.Event()

        def chunks(segment: Segment, tally: Tally) -> Iterator[Chunk]:
            for chunk in readers.own().chunks(segment, tally):
                if has_stopped.is_set():
                    raise CancelledError
                yield chunk

        def call(number: int, segment: Segment) -> tuple[Result, Tally]:
            tally: Tally = Tally()
            return work(number, chunks(segment, tally), tally), tally

        def stop_all() -> None:
            has_stopped.set()
            stop()

        calls = (partial(call, *numbered) for numbered in enumerate(self._segments(sources, reading, segment_size)))
        with closing(self.in_order(calls, stop_all)) as results:
            for result, tally in results:
                ledger.add(tally)
                yield result

    def _segments(self, sources: list[Source], reading: Reading, segment_size: Callable[[], int]) -> Iterator[Segment]:
        left, issued, filled = sum(map(text_size, sources)), 0, 0
        segment: list[Piece | OpenPiece] = []

        def room() -> int:
            """What this segment still takes. Segments are sized so that all threads end together."""
            count = max(-(-left // segment_size()), 1)
            count += -(issued + count) % self.cores
            return max(left // count + 1, min(reading.chunk_size, segment_size())) - filled

        for source in sources:
            # Small archives are unpacked side by side. A long one is unpacked here, while other threads parse it.
            if source.size is None or (not reading.by_range(source) and text_size(source) > self.memory_per_thread):
                if segment:
                    yield segment
                yield from ([piece] for piece in cut_stream(source, reading, lambda: segment_size() // _STREAM_SHARE))
                segment, left, filled = [], left - filled - text_size(source), 0
                continue
            for piece in cut(source, reading, lambda: max(room(), 1)):
                segment.append(piece)
                filled += piece.size
                if room() <= 0:
                    yield segment
                    segment, left, issued, filled = [], left - filled, issued + 1, 0
        if segment:
            yield segment


def _abandon(calls: Iterable[Future[Any]], stop: Callable[[], None]) -> None:
    """No call may outlive its job, whose files are about to be cleared away."""
    stop()
    wait([call for call in calls if not call.cancel()])
