"""A count as a job. Its result is a dict, a stream of lines, or a published folder."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import UNSET, Struct, UnsetType

from catsplit.core.errors import InputError
from catsplit.core.rejects import TOO_SHORT, RejectLimit, by_reason
from catsplit.core.tally import Ledger, Tally
from catsplit.core.text import at_least, counted, printable, shown_path
from catsplit.engines.in_process import InProcessEngine
from catsplit.formats.table import Table
from catsplit.input.pieces import Reading, divide, text_size
from catsplit.input.reader import Reader, Segment
from catsplit.input.sources import Source, stored_size
from catsplit.input.survey import Survey
from catsplit.jobs.counts.counter import Counter, FirstRejects
from catsplit.jobs.counts.in_process import CountSegments, ThreadTotals, count_in_process, count_in_processes
from catsplit.jobs.counts.items import Items
from catsplit.jobs.counts.ranking import Ranking, ShardedTotals
from catsplit.jobs.run import Job, Outcome, Run, Write, seconds_since
from catsplit.kernel.counting import Counts
from catsplit.kernel.dictionary import Dictionary
from catsplit.kernel.memory import QUOTE
from catsplit.kernel.strings import Strings
from catsplit.output.manifest import JobManifest
from catsplit.output.names import part_name, rejects_file
from catsplit.output.publish import Publication
from catsplit.output.staged import StagedFile, stage_file
from catsplit.progress import Progress

if TYPE_CHECKING:
    from catsplit.engines.spark.engine import SparkEngine

log = logging.getLogger("catsplit.counts")

PART_LINES = 5_000_000
SMALLEST_TASK, _LARGEST_TASK = 4 << 20, 64 << 20  # a process takes as long to start as to cut the first
_REJECTS_SHOWN = 3
_QUOTED_VALUES_CHECKED = 10_000  # of each shard


class CountSettings(Struct, frozen=True, kw_only=True):
    top: int | None

    def __post_init__(self) -> None:
        if self.top is not None:
            at_least(1, self.top, "--top")


class CountedInput(Struct, frozen=True):
    path: str
    bytes: int | None  # a pipe has no size
    stamp: str


class CountManifest(JobManifest, frozen=True, kw_only=True):
    items: int | UnsetType = UNSET  # lines in the output's files
    unit: str  # what `rows` counts
    settings: CountSettings
    inputs: list[CountedInput]


@dataclass
class CountJob(Job[ShardedTotals]):
    name: str
    sources: list[Source]
    reading: Reading
    items: Items
    settings: CountSettings
    limit: RejectLimit
    receiver: Write | dict[Any, int]  # takes the lines or the counts, if there is no output folder
    survey: Survey | None = None  # if the items are the values of its keys, which may contradict its guesses
    needs_values: bool = False  # a JSON field or a pattern that gives no value at all is a mistake

    def __post_init__(self) -> None:
        self.limit = replace(self.limit, unit=self.items.unit)
        self.ranking = Ranking(self.settings.top, by_category=self.items.ends_in_word and self.items.width > 1)

    @property
    def count_segments(self) -> CountSegments:
        """The work of a Spark task."""
        return partial(_count_segments, self.reading, self.items)

    def progress(self) -> Progress:
        return Progress(stored_size(self.sources), self.items.unit)

    def watch(self, tally: Tally[FirstRejects]) -> None:
        self.limit.check_so_far(tally)

    def in_process(self, engine: InProcessEngine, run: Run) -> ShardedTotals:
        if self.items.needs_python and engine.cores > 1 and stored_size(self.sources):
            size = min(max(sum(map(text_size, self.sources)) // (4 * engine.cores), SMALLEST_TASK), _LARGEST_TASK)
            if len(segments := list(divide(self.sources, self.reading, size))) > 1:
                totals = ThreadTotals(engine, self.ranking, self.items, self.reading.format)
                return count_in_processes(engine, segments, self.count_segments, totals, run.ledger)
        return self.in_threads(engine, run)

    def in_threads(self, engine: InProcessEngine, run: Run) -> ShardedTotals:
        return count_in_process(engine, self.sources, self.reading, self.items, self.ranking, run.ledger)

    def on_spark(self, engine: "SparkEngine", run: Run) -> ShardedTotals:
        from catsplit.engines.spark.job import SparkJob
        from catsplit.jobs.counts.on_spark import INPUT_PER_REDUCER, count_on_spark

        job, text = SparkJob(engine.context, run.ledger, run.progress), engine.segments(self.sources, self.reading)
        reducers = engine.count_tasks(sum(map(text_size, self.sources)), INPUT_PER_REDUCER)
        return count_on_spark(job, text, self.count_segments, reducers, self.ranking)

    def finish(self, run: Run, result: ShardedTotals) -> Outcome:
        self._check_limit(run)
        if self.survey and run.ledger.total.written:
            self._check_values(self.survey, result)
        run.progress.stage = "sorting"
        if target := run.publication:
            files, items = _stage_lines(target, self._lines(result))
            if run.ledger.total.rejected:
                files.append(stage_file(target.storage, target.staging, rejects_file(), self._rejects(run.ledger)))
            return self._outcome(files, items)
        run.progress.close()  # or the bar would mix with the lines
        if not isinstance(self.receiver, dict):
            for lines in self._lines(result):
                self.receiver(lines.text)
            return self._outcome([], UNSET)
        for table in self.ranking.first(result.ranges(lambda table: table)):
            columns = [map(bytes.decode, column.to_list()) for column in table.columns(self.items.width)]
            keys = zip(*columns, strict=True) if len(columns) > 1 else columns[0]
            self.receiver.update(zip(keys, table.counts.tolist(), strict=True))
        return self._outcome([], UNSET)

    def summarise(self, run: Run, manifest: CountManifest) -> None:
        tally, output = run.ledger.total, run.publication and shown_path(run.publication.output)
        if tally.rejected and output:
            log.warning("Rejects: %s; see %s/%s", by_reason(tally), output, rejects_file())
        elif tally.rejected:
            listed = b"".join(islice(self._rejects(run.ledger), _REJECTS_SHOWN)).split(b"\n")[:-1][:_REJECTS_SHOWN]
            lines = (line.decode(errors="backslashreplace").expandtabs(2)[:240] for line in listed)
            log.warning("Rejects: %s. The first:%s", by_reason(tally), "".join(f"\n  {printable(x)}" for x in lines))
        where = f"; the counts are in {output}" if output else ""
        log.info("Counted %s in %.1f s%s", counted(tally.written, self.items.unit), seconds_since(run.started), where)

    def _lines(self, totals: ShardedTotals) -> Iterator[Strings]:
        as_lines = partial(Counts.lines, ends_in_word=self.items.ends_in_word)
        if self.ranking.top is None:
            return totals.ranges(as_lines)
        return map(as_lines, self.ranking.first(totals.ranges(lambda table: table)))

    def _check_limit(self, run: Run) -> None:
        tally = run.ledger.total
        if tally.written and self.limit.rows is None and self.limit.percent is None:
            # Stack traces fill real logs with short lines.
            tally = replace(tally, rejected=tally.rejected.copy(), rejected_sizes=tally.rejected_sizes.copy())
            del tally.rejected[TOO_SHORT], tally.rejected_sizes[TOO_SHORT]
        if run.publication or tally.written or tally.rejected:  # an empty answer replaces nothing
            self.limit.check(tally)

    def _check_values(self, survey: Survey, totals: ShardedTotals) -> None:
        """There may be too many values for the driver, so it sees only those that could contradict a guess."""
        format, width = self.reading.format, len(survey.keys)
        for level, key in enumerate(survey.keys):
            if key.pattern is not None or isinstance(key.column, str):
                if self.needs_values and not any(totals.map(partial(_has_value, level, width))):
                    raise InputError(
                        f"No line has a value for {key.describe(format)}. Check --field, or pass --allow-empty."
                    )
            elif isinstance(format, Table):
                may_quote = any(rival.quoting > format.quoting for rival in self.reading.rivals)
                quoted = set().union(*totals.map(partial(_quoted_values, level, width))) if may_quote else set()
                names = {key.header_name(format).encode(errors="surrogateescape")} if survey.is_header_guessed else ()
                if wanted := {value[1:-1] for value in quoted}.union(names) - {b""}:
                    found = quoted.union(*totals.map(partial(_values_among, sorted(wanted), level, width)))
                    replace(survey, keys=(key,)).check_keys([(value.decode(),) for value in found], self.reading)

    def _outcome(self, files: list[StagedFile], items: int | UnsetType) -> Outcome:
        manifest = CountManifest(
            job=self.name,
            files=[file.path for file in files],
            items=items,
            unit=self.items.unit,
            settings=self.settings,
            inputs=[CountedInput(source.name, source.size, source.stamp) for source in self.sources],
        )
        return Outcome(manifest, files)

    def _rejects(self, ledger: Ledger) -> Iterator[bytes]:
        names, first_lines = {source.index: source.name for source in self.sources}, ledger.first_lines()
        for batch in ledger.total.details.batches if ledger.total.details else ():
            yield batch.to_lines(names[batch.position.source], first_lines.get(batch.position, 1))


def _count_segments(reading: Reading, items: Items, segments: Iterator[Segment], tally: Tally) -> Iterator[Counts]:
    reader, counter = Reader(reading), Counter(items, reading.format)
    yield from counter.count((chunk for segment in segments for chunk in reader.chunks(segment, tally)), tally)
    yield counter.take(tally)


def _has_value(level: int, width: int, shard: Counts) -> bool:
    _, starts, ends = shard.columns(width)[level]
    return bool((starts < ends).any())


def _quoted_values(level: int, width: int, shard: Counts) -> set[bytes]:
    data, starts, ends = values = shard.columns(width)[level]
    quoted = np.flatnonzero((ends - starts > 2) & (data[starts] == QUOTE) & (data[ends - 1] == QUOTE))
    return set(values.take(quoted[:_QUOTED_VALUES_CHECKED]).to_list())


def _values_among(wanted: list[bytes], level: int, width: int, shard: Counts) -> set[bytes]:
    known, values = Dictionary(), shard.columns(width)[level]
    known.encode(Strings.of(wanted).spans)
    codes = known.encode(values.take(np.flatnonzero(np.isin(values.ends - values.starts, list(map(len, wanted))))))
    return {wanted[code] for code in set(codes[codes < len(wanted)].tolist())}


def _stage_lines(target: Publication, ranges: Iterable[Strings]) -> tuple[list[StagedFile], int]:
    """The part files, of which there is at least one, and their number of lines. Every engine cuts them alike."""
    total = 0

    def pieces() -> Iterator[tuple[int, bytes | memoryview]]:
        nonlocal total
        yield 0, b""
        for data, offsets in ranges:
            while len(offsets) > 1:
                part, filled = divmod(total, PART_LINES)
                count = min(PART_LINES - filled, len(offsets) - 1)
                yield part, Strings(data, offsets[: count + 1]).text
                total, offsets = total + count, offsets[count:]

    stage = partial(stage_file, target.storage, target.staging)
    files = [stage(f"{part_name(n)}.txt", map(itemgetter(1), texts)) for n, texts in groupby(pieces(), itemgetter(0))]
    return files, total
