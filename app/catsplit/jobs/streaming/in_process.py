"""A streaming job in-process: a task on each core, and the shuffle in one file beside the output."""

import os
import shutil
import tempfile
import threading
from collections.abc import Generator, Iterable
from contextlib import closing
from functools import partial

from catsplit.core.tally import Tally
from catsplit.core.text import printable
from catsplit.engines.in_process import InProcessEngine
from catsplit.jobs.run import Run
from catsplit.jobs.streaming.bundle import Bundle, Shipped, write_bundle
from catsplit.jobs.streaming.plan import StreamPlan, Task
from catsplit.jobs.streaming.script import Supervisor
from catsplit.jobs.streaming.shuffle import ShuffleBlock, SortedRuns
from catsplit.jobs.streaming.tasks import PartLines, TaskOutput, Tasks
from catsplit.storage.spill import SpillFile


def stream_in_process(engine: InProcessEngine, plan: StreamPlan, shipped: Shipped, run: Run) -> None:
    staging, supervisor, lock = run.target.staging, Supervisor(), threading.Lock()

    def count(tally: Tally) -> None:
        with lock:
            run.ledger.add(tally)

    def show_status(status: str) -> None:
        run.progress.stage = printable(status[:60])

    def run_all(work: Iterable[Generator[TaskOutput, None, None]]) -> None:
        engine.run_all((partial(_store, outputs, runs, staging) for outputs in work), supervisor.stop)

    with tempfile.TemporaryDirectory(dir=staging) as scratch, SpillFile.unnamed(scratch) as file:
        runs = SortedRuns(file, supervisor.check)
        archive = f"{scratch}/files.zip"
        bundle = Bundle(archive, write_bundle(shipped, archive), scratch)
        tasks = Tasks(plan, bundle, scratch, supervisor, count, show_status)
        run_all(tasks.map(split) for split in plan.splits(plan.sources))
        run.progress.stage = "reducing"
        run_all(tasks.reduce(Task(number), runs) for number in range(plan.reducers))


def _store(outputs: Generator[TaskOutput, None, None], runs: SortedRuns, staging: str) -> None:
    with closing(outputs):
        for output in outputs:
            if isinstance(output, ShuffleBlock):
                runs.add(output)
            elif isinstance(output, PartLines):
                with open(f"{staging}/{output.name}", "ab") as file:
                    file.write(output.data)
            else:
                os.makedirs(os.path.dirname(path := f"{staging}/{output.name}"), exist_ok=True)
                shutil.copyfile(output.path, path)  # another of the task's files may be a link to it
