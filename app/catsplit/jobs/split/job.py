"""The split as a job: its plan, its half for each engine, and its result."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from catsplit.core.errors import CatsplitError, InputError, OutputRefused
from catsplit.core.rejects import by_reason
from catsplit.core.tally import Tally
from catsplit.core.text import counted, quoted, shown_path
from catsplit.engines.in_process import InProcessEngine
from catsplit.formats.json_lines import JsonLines
from catsplit.input.sources import describe, stored_size
from catsplit.input.streams import is_plain_file
from catsplit.input.survey import Survey
from catsplit.jobs.run import Job, Outcome, Run, Setup, seconds_since
from catsplit.jobs.split.append import Additions, check_no_overlap, find_additions, note_empty_key, note_replacement
from catsplit.jobs.split.finish import check_not_an_id, check_totals, name_categories, write_rejects
from catsplit.jobs.split.in_process import split_in_process
from catsplit.jobs.split.options import SplitOptions, naming_for, rules_for, sink_for
from catsplit.jobs.split.parquet_columns import check_paths_exist
from catsplit.jobs.split.splitter import SplitRules
from catsplit.jobs.split.texts import Start, Texts, fingerprint
from catsplit.output.manifest import InputRecord, RowCounts, SplitManifest, SplitSettings, StoredDialect
from catsplit.output.names import REJECTS
from catsplit.output.publish import Mode
from catsplit.output.sink import Sink
from catsplit.output.staged import StagedSplit

if TYPE_CHECKING:
    from catsplit.engines.spark.engine import SparkEngine

log = logging.getLogger("catsplit.split")

_NO_RESULT = SplitManifest(settings=SplitSettings(), dialect=None, inputs=[], categories=[])
_FEWEST_ROWS_IN_A_NEW_DIALECT = 10


def plan_split(options: SplitOptions, setup: Setup) -> "SplitJob | None":
    locate, mode, hints, reading = (
        setup.engine.locate,
        setup.target.mode,
        options.hints,
        replace(options.reading, is_checksummed=True),
    )
    old = setup.target.previous if isinstance(setup.target.previous, SplitManifest) else None
    earlier = old if mode.builds_on_previous else None
    if mode.builds_on_previous and setup.target.previous and not (old and old.settings.layout == "hive"):
        raise OutputRefused(f"{mode.option} needs a split in the Hive layout. Rebuild it with --overwrite.")
    if earlier:
        options.check_fits(earlier, mode)
        if not reading.encoding and (earlier.settings.encoding or any(record.encoding for record in earlier.inputs)):
            reading = replace(reading, encoding="utf-8")  # a forgotten --encoding must not mix two charsets
        for source in setup.sources:
            source.has_header = hints.header is not False

    texts = Texts(locate, reading)
    additions = find_additions(setup.sources, texts, earlier) if mode is Mode.APPEND else Additions(setup.sources)
    if earlier and not additions.sources:
        return None
    found, is_misfit = options.survey(additions.sources, locate, reading, old, mode)
    if found.has_format and not found.keys:
        raise InputError(
            f"The input is {found.format}. Name the category's field with --key; --dry-run shows the fields."
        )
    starts = texts.starts(additions.sources, found.reading.headers)
    if earlier and mode is Mode.APPEND:
        check_no_overlap(additions, starts, earlier)
    settings = options.settings(found, earlier, mode)
    if isinstance(found.format, JsonLines):
        typed = {name.casefold() for name, _ in options.types or ()}
        known = {column.field for column in (old or _NO_RESULT).settings.columns}
        paths = [
            each.field for each in settings.columns if not typed & {each.name.casefold(), str(each.field).casefold()}
        ]
        check_paths_exist([path for path in paths if path not in known], additions.sources, locate, found.reading)
    if is_misfit and old and old.dialect:
        log.warning("The output that this run overwrites had another dialect (%s)", old.dialect.to_format())
    log.info("Reading %s: %s", describe(additions.sources), found)
    return SplitJob(options, mode, settings, found, additions, texts, starts, old, earlier, is_misfit)


@dataclass
class SplitJob(Job[StagedSplit]):
    options: SplitOptions
    mode: Mode
    settings: SplitSettings
    survey: Survey
    additions: Additions
    texts: Texts
    starts: dict[int, Start]  # by source
    old: SplitManifest | None  # the result that is in the output
    earlier: SplitManifest | None  # the same, if this run builds on it
    is_misfit: bool  # the input does not fit the dialect of the result that it overwrites

    def __post_init__(self) -> None:
        self.sources = self.additions.sources
        self.reading = replace(self.survey.reading, stores_values=self.settings.format == "parquet")
        self.may_change_reading = not (self.earlier and self.earlier.dialect)
        self.naming = naming_for(self.settings, self.reading.format)
        self.watch_bottleneck: Callable[[Tally], None] = lambda _: None

    def watch(self, tally: Tally) -> None:
        self.watch_bottleneck(tally)
        self.options.reject_limit.check_so_far(tally)
        if tally.details:
            self.rules.check_categories(tally.details.least_categories)

    @property
    def rules(self) -> SplitRules:
        only = self.options.only or (self.settings.only if self.mode is Mode.APPEND else None)
        return rules_for(self.settings, self.reading.format, self.survey.keys, only, self.options.max_categories)

    @property
    def sink(self) -> Sink:
        return sink_for(self.naming, self.rules.columns, self.settings.columns, self.settings.max_file_size)

    def in_process(self, engine: InProcessEngine, run: Run) -> StagedSplit:
        run.ledger.add(Tally(spans=self.additions.skipped))
        return split_in_process(
            engine, self.sources, self.reading, self.rules, self.sink, run.target.staging, run.ledger
        )

    def on_spark(self, engine: "SparkEngine", run: Run) -> StagedSplit:
        from catsplit.jobs.split.on_spark import split_on_spark
        from catsplit.jobs.split.spread import BottleneckWatch

        if not self.naming.in_parts:
            self.watch_bottleneck = BottleneckWatch(engine.cores, stored_size(self.sources) or 0)
        run.ledger.add(Tally(spans=self.additions.skipped))
        return split_on_spark(engine, run, self.sources, self.reading, self.rules, self.sink)

    def finish(self, run: Run, result: StagedSplit) -> Outcome:
        tally, earlier = run.ledger.total, self.earlier or _NO_RESULT
        inputs, replacing = self._input_records(run), self.mode is Mode.REPLACE
        self._check_limits(tally, len(result.categories))
        self.survey.check_keys([category.keys for category in result.categories], self.reading)
        check_totals(result.categories, len(self.sink.header), tally.written)
        categories, renames = name_categories(result.categories, self.naming, earlier.categories, replacing)
        rejects = write_rejects(run.ledger, result.rejects, self.sources, run.target, len(earlier.files))

        # The lifecycle adds this run's counts to these.
        replaced = earlier.rows.written + tally.written - sum(category.rows for category in categories)
        rows, reasons = earlier.rows + RowCounts(-replaced, -replaced), Counter(earlier.rejects)
        earlier_inputs = note_empty_key(earlier, self.settings.empty_key)
        if is_repeat := replacing and set(map(fingerprint, inputs)) <= set(map(fingerprint, earlier_inputs)):
            # The output has counted these inputs' rejects and skipped rows before, and lists the rejects.
            rows += RowCounts(tally.written - tally.read, 0, -tally.rejected.total(), -tally.skipped)
            reasons.subtract(tally.rejected)
            run.target.storage.remove(f"{run.target.staging}/{REJECTS}")
            rejects = []
        if replacing and self.earlier:
            inputs = note_replacement(earlier_inputs, inputs, self.options.only, is_repeat)
        else:
            inputs = earlier_inputs + self.additions.contained + inputs
        manifest = SplitManifest(
            rows=rows,
            rejects=reasons,
            files=earlier.files + [file.path for file in rejects],
            settings=self.settings,
            dialect=StoredDialect.of(self.reading.format, self.survey.keys) if self.survey.keys else None,
            inputs=inputs,
            categories=categories,
            checksums=earlier.checksums,
        )
        return Outcome(
            manifest, [*(file for category in result.categories for file in category.files), *rejects], renames
        )

    def summarise(self, run: Run, manifest: SplitManifest) -> None:
        tally, output = run.ledger.total, shown_path(run.target.output)
        if tally.rejected:
            rows = counted(tally.rejected.total(), "row")
            where = manifest.files[-1] if manifest.files else REJECTS
            log.warning("Rejected %s (%s): see %s/%s", rows, by_reason(tally), output, where)
        if absent := sorted(set(self.options.only or ()) - {category.path[0] for category in manifest.categories}):
            log.warning("No row has %s of --only, such as %s", counted(len(absent), "key"), quoted(absent[0]))
        if largest := sorted(manifest.categories, key=lambda category: -category.rows)[:5]:
            log.info("Largest: %s", ", ".join(f"{quoted(c.key, 20)} ({c.rows:,})" for c in largest))
        log.info(
            "%s %s in %.1f s; %s has %s",
            "Added" if self.earlier and self.mode is Mode.APPEND else "Wrote",
            counted(tally.written, "row"),
            seconds_since(run.started),
            output,
            counted(len(manifest.categories), "category", "categories"),
        )

    def _input_records(self, run: Run) -> list[InputRecord]:
        checksums, records = run.ledger.checksums(), []
        for source in self.sources:
            size, crc = checksums.get(source.index, (0, 0))
            # A BOM may have gone, and a last LF may have come.
            if source.size and is_plain_file(source, self.reading.encoding) and not -6 <= size - source.size <= 1:
                raise CatsplitError(f"Only {size:,} bytes of {source.name} were read. Nothing was published.")
            start = self.starts[source.index]
            records.append(self.texts.record(source, start.head, size, crc, start.row_crcs))
        return records

    def _check_limits(self, tally: Tally, categories: int) -> None:
        self.rules.check_categories(categories)
        if tally.rejected or not self.earlier:  # an empty batch replaces nothing
            self.options.reject_limit.check(tally)
        if self.is_misfit and self.old and self.old.dialect and 0 < tally.written < _FEWEST_ROWS_IN_A_NEW_DIALECT:
            raise InputError(
                f"The input has only {counted(tally.written, 'row')}, and does not fit the existing output "
                f"({self.old.dialect.to_format()}).\n"
                "It may be a failed export. If it is right, remove the output first."
            )
        if not self.options.hints.keys and not (self.earlier and self.earlier.dialect):
            check_not_an_id(categories, tally.written)
