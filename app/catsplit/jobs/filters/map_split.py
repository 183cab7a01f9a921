"""`catsplit map split`: the split's own `Splitter`, with records in place of files."""

import io
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import pairwise

from catsplit.core.errors import InputError, UsageError
from catsplit.core.rejects import RejectLimit, Rejects, by_reason
from catsplit.core.tally import Ledger, Tally
from catsplit.core.text import at_least
from catsplit.engines.in_process import InProcessEngine, PerThread
from catsplit.formats.hints import Hints
from catsplit.input.pieces import DEFAULT_MAX_LINE_SIZE, Reading
from catsplit.input.reader import Chunk
from catsplit.input.sources import STDIN, Source
from catsplit.input.survey import Survey
from catsplit.jobs.filters import FilterJob, filter_engine, hadoop
from catsplit.jobs.filters.records import NO_KEY, SUMMARY, Record, Summary, pack_lines, pack_rows
from catsplit.jobs.run import Outcome, Request, Run, Setup, Write, run_on
from catsplit.jobs.split import (
    DEFAULT_MAX_CATEGORIES,
    REJECTED,
    Categories,
    SplitOptions,
    Splitter,
    as_texts,
    parse_empty_key,
    parse_only,
    rules_for,
)
from catsplit.kernel.blocks import Partitioner
from catsplit.kernel.rows import FIELD_COUNT, Syntax, index_text
from catsplit.output.manifest import InputRecord, JobManifest, SplitSettings, StoredDialect
from catsplit.output.publish import Mode

log = logging.getLogger("catsplit.filters")

_BLOCK_SIZE = 256 << 10


def map_split(
    write: Write,
    *,
    key: list[str] | None = None,
    input_format: str | None = None,
    delimiter: str | None = None,
    quoting: bool | None = None,
    escape: bool | None = None,
    header: bool | None = None,
    fields: str | None = None,
    encoding: str | None = None,
    empty_key: str | None = None,
    only: list[str] | None = None,
    select: str | None = None,
    keep_key: bool | None = None,
    max_line_size: str = DEFAULT_MAX_LINE_SIZE,
    max_categories: int = DEFAULT_MAX_CATEGORIES,
    threads: int | None = None,
) -> None:
    if key and len(key) > 1:
        raise UsageError(
            "The filters write one file for each value of one --key. For nested keys, use 'catsplit split'."
        )
    options = SplitOptions(
        hints=Hints.parse(
            input_format=input_format,
            delimiter=delimiter,
            quoting=quoting,
            escape=escape,
            header=hadoop.header_hint(header, key, input_format, "--key"),
            fields=fields,
            keys=key,
        ),
        reading=replace(Reading.parse(max_line_size, encoding), is_checksummed=True),
        reject_limit=RejectLimit(),  # the reducer applies it
        max_categories=at_least(1, max_categories, "--max-categories"),
        layout="flat",
        keep_key=keep_key,
        empty_key=parse_empty_key(empty_key),
        only=parse_only(only),
        select=as_texts(select),
    )

    def plan(setup: Setup) -> Mapper:
        found, _ = options.survey(setup.sources, setup.engine.locate, options.reading, None, Mode.CREATE)
        if found.has_format and not found.keys:
            raise InputError(f"The input is {found.format}. Name the category's field with --key.")
        log.info("Reading standard input: %s", found)
        settings = options.settings(found, None, Mode.CREATE)
        return Mapper(setup.sources, found, settings, max_categories, lambda record: write(record.line()), bool(key))

    with filter_engine(threads) as engine:
        run_on(engine, Request("split", [STDIN], None), plan)


@dataclass
class Mapper(FilterJob[int]):
    sources: list[Source]
    survey: Survey
    settings: SplitSettings
    max_categories: int
    emit: Callable[[Record], object]
    is_key_named: bool = True
    least_fields: int = 0

    def __post_init__(self) -> None:
        self.reading, settings = self.survey.reading, self.settings
        self.rules = rules_for(settings, self.reading.format, self.survey.keys, settings.only, self.max_categories)
        self.categories = Categories(self.rules)
        file, start = hadoop.input_split()
        self.name = f"{file}@{start:015}@{time.time_ns():x}-{os.getpid()}".encode()
        self.origin = f"{file} from byte {start}" if start else file or self.sources[0].name  # of line numbers

    def in_process(self, engine: InProcessEngine, run: Run) -> int:
        return self.map_input(engine, run.ledger)

    def map_input(self, engine: InProcessEngine, ledger: Ledger) -> int:
        """Emit every record but the summary, and return their number."""
        memory, serial = engine.memory_per_thread // 2, SUMMARY
        splitters = PerThread(lambda: Splitter(self.rules, self.categories, Partitioner(memory)))

        def segment_size() -> int:
            return min(self.categories.worthwhile_size, memory)

        def split_segment(_: int, chunks: Iterator[Chunk], tally: Tally) -> list[tuple[int, int, bytes]]:
            splitter = splitters.own()
            for chunk in chunks:
                if self.least_fields:
                    chunk.rows.reject(chunk.rows.field_counts < self.least_fields, FIELD_COUNT)
                splitter.add(chunk)
            batches = splitter.take(splitter.categories(), _BLOCK_SIZE)
            blocks = [(category, rows, bytes(text)) for batch in batches for category, rows, text in batch.each()]
            splitter.clear()
            return blocks

        with closing(engine.read(self.sources, self.reading, split_segment, ledger, segment_size)) as segments:
            for blocks in segments:
                first_lines = ledger.first_lines() if ledger.total.rejected else {}
                for category, rows, text in blocks:
                    if category == REJECTED:
                        (rejects,) = Rejects.read_all(io.BytesIO(text))
                        key, rows = NO_KEY, len(rejects.lines)
                        text = pack_lines(rejects.to_lines(self.origin, first_lines[rejects.position]))
                    else:
                        key, text = (
                            self.categories.keys[category][0].encode(),
                            _pack(text, rows, self.reading.format.syntax),
                        )
                    self.emit(Record(key, self.name, serial := serial + 1, rows, text))
        return serial

    def finish(self, run: Run, result: int) -> Outcome:
        self.end_output(run.ledger, result)
        return Outcome(JobManifest(job="split"))

    def end_output(self, ledger: Ledger, records: int) -> None:
        self.survey.check_keys(self.categories.keys[1:], self.reading)
        tally, (size, crc) = ledger.total, ledger.checksums().get(self.sources[0].index, (0, 0))
        summary = Summary(
            records,
            tally.written,
            tally.skipped,
            dict(tally.rejected),
            dict(tally.rejected_sizes),
            StoredDialect.of(self.reading.format, self.survey.keys) if self.survey.keys else None,
            self.settings,
            self.is_key_named,
            InputRecord(self.origin, size, crc),
        )
        self.emit(Record(NO_KEY, self.name, SUMMARY, 0, summary.pack()))

    def summarise(self, run: Run, manifest: JobManifest) -> None:
        if manifest.rejects:
            log.warning("Rejects: %s; the reducer lists them", by_reason(run.ledger.total))
        hadoop.report_counters("map split", manifest.to_dict()["rows"])


def _pack(block: bytes, rows: int, syntax: Syntax) -> bytes:
    if not syntax.is_multiline or block.count(b"\n") == rows:
        return pack_lines(block)
    return pack_rows(block[start : end - 1] for start, end in pairwise(index_text(block, syntax).starts.tolist()))
