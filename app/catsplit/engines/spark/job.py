"""Running a Spark action with exact counts.

Each task sends the driver one tally, under its own number. A retried task sends the same one again, and it is ignored.
The tallies also give progress, early stops at a limit, and errors that need no Java trace.
"""

import queue
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from py4j.protocol import Py4JError
from pyspark import RDD, Accumulator, AccumulatorParam, SparkContext

from catsplit.core.errors import CatsplitError
from catsplit.core.tally import Ledger, Tally
from catsplit.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")
Task = tuple[int, int]  # the step and the partition

_POLL_SECONDS, _STOP_SECONDS = 0.2, 15


class _Inbox(queue.SimpleQueue[tuple[Task, Tally] | None]):
    def extend(self, letters: Iterable[tuple[Task, Tally]]) -> None:
        for letter in letters:
            self.put(letter)


class _Post(AccumulatorParam[Any]):
    def zero(self, value: Any) -> Any:
        return []

    def addInPlace(self, held: Any, letters: Any) -> Any:  # noqa: N802
        held.extend(letters)
        return held


class SparkJob:
    def __init__(self, context: SparkContext, ledger: Ledger, progress: Progress | None = None) -> None:
        self.context, self._ledger, self._progress = context, ledger, progress
        self._inbox = _Inbox()
        self._post = context.accumulator(self._inbox, _Post())
        self._steps = 0
        self._reported: set[Task] = set()
        self._group = f"catsplit-{uuid.uuid4()}"

    def tallied(self, items: RDD[Item], work: Callable[[Iterator[Item], Tally], Iterable[Result]]) -> RDD[Result]:
        """`mapPartitions`, where `work` also fills in its task's tally. A CatsplitError in it ends the run."""
        self._steps += 1
        return items.mapPartitionsWithIndex(partial(_run_task, self._post, self._steps, work))

    def run(self, action: Callable[[], Result]) -> Result:
        """Call an action, while this thread keeps the ledger and stays open to signals."""
        outcome: Future[Result] = Future()
        thread = threading.Thread(target=self._act, args=(action, outcome), daemon=True)
        thread.start()
        try:
            while self._collect():
                self._show_stage()
            return outcome.result()
        except BaseException:
            with suppress(Py4JError, OSError):
                self._stop(thread)
            raise

    def _act(self, action: Callable[[], Result], outcome: Future[Result]) -> None:
        try:
            self.context.setJobGroup(self._group, "catsplit", interruptOnCancel=True)
            outcome.set_result(action())
        except BaseException as error:
            outcome.set_exception(error)
        self._inbox.put(None)

    def _collect(self) -> bool:
        """False once the action has ended. Spark delivers a task's tally before it counts the task as done."""
        with suppress(queue.Empty):
            if (letter := self._inbox.get(timeout=_POLL_SECONDS)) is None:
                return False
            task, tally = letter
            if task not in self._reported:
                self._reported.add(task)
                self._ledger.add(tally)
        return True

    def _stages(self) -> list[Any]:
        tracker = self.context.statusTracker()
        jobs = filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup(self._group)))
        return sorted(filter(None, (tracker.getStageInfo(stage) for job in jobs for stage in job.stageIds)))

    def _show_stage(self) -> None:
        if self._progress and self._progress.is_due():
            stages = self._stages()
            for number, stage in enumerate(stages, 1):
                if stage.numActiveTasks:
                    name = f"stage {number} of {len(stages)}"
                    self._progress.watch_tasks(name, stage.numCompletedTasks, stage.numTasks)

    def _stop(self, thread: threading.Thread) -> None:
        """Tasks must have ended before their files are cleared away."""
        deadline = time.monotonic() + _STOP_SECONDS
        while time.monotonic() < deadline and (thread.is_alive() or any(s.numActiveTasks for s in self._stages())):
            self.context.cancelJobGroup(self._group)
            time.sleep(_POLL_SECONDS)


def _run_task(
    post: Accumulator[Any],
    step: int,
    work: Callable[[Iterator[Item], Tally], Iterable[Result]],
    partition: int,
    items: Iterable[Item],
) -> Iterator[Result]:
    tally = Tally()
    try:
        yield from work(iter(items), tally)
    except CatsplitError as error:
        tally = Tally(error=error)
    post.add([((step, partition), tally)])
