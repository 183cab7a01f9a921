"""A count from its plan to its result: a dict, a stream of lines, or a published folder."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from catsplit.core.arrays import contents_of
from catsplit.core.counts import Counts
from catsplit.core.rejects import RejectLimit, by_reason
from catsplit.core.tally import LISTED_REJECTS, Ledger, Tally
from catsplit.core.text import at_least, counted, printable, shown_path
from catsplit.engines import Engine
from catsplit.engines.in_process import InProcessEngine
from catsplit.input.sources import Source, stored_size
from catsplit.jobs.common import open_output
from catsplit.jobs.counts.counter import CountPlan
from catsplit.jobs.counts.in_process import count_in_process
from catsplit.jobs.counts.limit import CountLimit
from catsplit.jobs.counts.lines import count_lines
from catsplit.jobs.counts.ranking import first
from catsplit.jobs.counts.staging import stage_counts
from catsplit.output.manifest import new_manifest, seconds_since
from catsplit.output.names import REJECTS, part_name
from catsplit.output.publish import Publication
from catsplit.output.rejects import reject_lines
from catsplit.progress import Progress
from catsplit.storage.paths import PathLike

log = logging.getLogger("catsplit.counts")

Write = Callable[[bytes | memoryview], object]

_REJECTS_FILE = f"{REJECTS}/{part_name(0)}.tsv"
_REJECTS_SHOWN = 3


@dataclass(frozen=True)
class CountRun:
    job: str
    settings: dict[str, Any]  # as the manifest records them
    reject_limit: RejectLimit
    top: int | None
    output: PathLike | None
    overwrite: bool
    write: Write | None  # takes the lines, if there is no output
    started: datetime = field(default_factory=lambda: datetime.now(UTC))

    def __post_init__(self) -> None:
        if self.top is not None:
            at_least(1, self.top, "--top")

    def __call__(self, engine: Engine, plan: CountPlan) -> dict[str, Any]:
        limit = CountLimit(replace(self.reject_limit, unit=plan.unit), is_published=self.output is not None)
        with self._open_output(engine, plan.sources) as target, ExitStack() as showing:
            progress = showing.enter_context(Progress(stored_size(plan.sources), plan.unit))
            ledger = Ledger([progress.watch, limit.limit.check_so_far])
            ranked = first(self.top, self._count(engine, plan, ledger, progress))
            limit.check(ledger.total)
            progress.stage = "sorting"
            if target:
                result = self._publish(engine, plan, ledger, ranked, target)
            elif self.write:
                showing.close()  # or the bar would mix with the lines
                for table in ranked:
                    self.write(contents_of(count_lines(table)))
                result = self._manifest(engine, plan, ledger.total)
            else:
                result = {}
                for table in ranked:
                    result.update(zip(table.items.cast("string").to_pylist(), table.counts.tolist(), strict=True))
        self._summarise(plan, ledger, target)
        return result

    def _open_output(self, engine: Engine, sources: list[Source]) -> Publication | nullcontext[None]:
        if self.output is None:
            return nullcontext()
        return open_output(engine, os.fspath(self.output), sources, self.overwrite)

    def _count(self, engine: Engine, plan: CountPlan, ledger: Ledger, progress: Progress) -> Iterator[Counts]:
        if isinstance(engine, InProcessEngine):
            return count_in_process(engine, plan, self.top, ledger)
        from catsplit.jobs.counts.on_spark import count_on_spark

        return count_on_spark(engine, plan, self.top, ledger, progress)

    def _publish(
        self, engine: Engine, plan: CountPlan, ledger: Ledger, ranked: Iterator[Counts], target: Publication
    ) -> dict[str, Any]:
        files, items = stage_counts(target, ranked)
        if ledger.total.rejected:
            files.append(_REJECTS_FILE)
            with target.storage.create(f"{target.staging}/{_REJECTS_FILE}") as file:
                file.write(_listed_rejects(plan, ledger, LISTED_REJECTS))
        manifest = self._manifest(engine, plan, ledger.total, items=items, files=files)
        target.publish(manifest)
        return manifest

    def _manifest(self, engine: Engine, plan: CountPlan, tally: Tally, **rest: Any) -> dict[str, Any]:
        inputs = [{"path": source.name, "bytes": source.size, "stamp": source.stamp} for source in plan.sources]
        rest |= {"unit": plan.unit, "settings": self.settings | {"top": self.top}, "inputs": inputs}
        return new_manifest(self.job, tally, engine.versions, self.started, **rest)

    def _summarise(self, plan: CountPlan, ledger: Ledger, target: Publication | None) -> None:
        tally = ledger.total
        if tally.rejected and target:
            log.warning("Rejects: %s; see %s/%s", by_reason(tally), shown_path(target.output), _REJECTS_FILE)
        elif tally.rejected:
            listed = bytes(_listed_rejects(plan, ledger, _REJECTS_SHOWN)).decode(errors="backslashreplace")
            examples = "".join(f"\n  {printable(line.expandtabs(2)[:240])}" for line in listed.split("\n")[:-1])
            log.warning("Rejects: %s. The first:%s", by_reason(tally), examples)
        where = f"; the counts are in {shown_path(target.output)}" if target else ""
        log.info("Counted %s in %.1f s%s", counted(tally.written, plan.unit), seconds_since(self.started), where)


def _listed_rejects(plan: CountPlan, ledger: Ledger, limit: int) -> memoryview:
    assert ledger.total.first_rejects is not None
    names = {source.index: source.name for source in plan.sources}
    return reject_lines(ledger.total.first_rejects[:limit], names, ledger.first_lines())
