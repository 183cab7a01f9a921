"""Background work on the in-process engine's own threads.

More threads than cores, or all of them in short system calls at once, would mostly wait for the GIL.
"""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from typing import Self

from catsplit.engines.in_process import InProcessEngine


class Chores:
    """Calls that run on half of the threads, and on all of them once the caller waits."""

    def __init__(self, engine: InProcessEngine) -> None:
        self._engine = engine
        self._waiting: deque[Callable[[], None]] = deque()
        self._hands: list[Future[None]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """No call outlives the block, also after an error."""
        self._waiting.clear()
        wait(self._hands)

    def start(self, calls: Iterable[Callable[[], None]]) -> None:
        self._waiting.extend(calls)
        self._hire(max(self._engine.cores // 2, 1))

    def finish(self) -> None:
        if self._waiting:
            self._hire(self._engine.cores - len(self._hands))
        for hand in self._hands:
            hand.result()
        self._hands.clear()

    def _hire(self, count: int) -> None:
        self._hands += [self._engine.submit(self._work) for _ in range(count)]

    def _work(self) -> None:
        while True:
            try:
                call = self._waiting.popleft()
            except IndexError:
                return
            call()
