"""`wordcount SPLIT_OUT`: the words of a finished split, whose manifest says how to read it."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from catsplit.core.errors import InputError, UsageError
from catsplit.core.rejects import Rejects
from catsplit.core.tally import Position, Tally
from catsplit.core.text import shown_path
from catsplit.engines import Engine
from catsplit.engines.in_process import SEGMENT_SIZE, InProcessEngine
from catsplit.formats import WHOLE_LINE, Column
from catsplit.formats.table import Table
from catsplit.input.pieces import divide
from catsplit.input.reader import Segment
from catsplit.input.sources import STDIN
from catsplit.jobs.counts.counter import LISTED_REJECTS, Counter, FirstRejects, shortened
from catsplit.jobs.counts.in_process import CountSegments, ThreadTotals
from catsplit.jobs.counts.items import Words
from catsplit.jobs.counts.job import CountJob
from catsplit.jobs.counts.ranking import ShardedTotals
from catsplit.jobs.finished import FinishedOutput, open_result
from catsplit.jobs.run import Outcome, Run
from catsplit.jobs.split_reader import SplitReader, check_unchanged
from catsplit.kernel.counting import Counts
from catsplit.kernel.rows import NOT_UTF8, Syntax
from catsplit.output.manifest import Keys, SplitManifest, job_of, read_manifest_text


def find_split(engine: Engine, paths: Sequence[str]) -> FinishedOutput[SplitManifest] | None:
    """The finished split that `paths` names, or None if they are plain inputs."""
    if (path := next(_splits(engine, paths), None)) is None:
        return None
    if len(paths) > 1:
        raise UsageError(f"{shown_path(path)} is a split, which is counted by itself. Name no other input.")
    return open_result(engine, path, "split", SplitManifest)


def check_no_table_split(engine: Engine, paths: Sequence[str]) -> None:
    """Read as plain text, a table's headers would be counted and its quoted values cut."""
    for path in _splits(engine, paths):
        dialect = open_result(engine, path, "split", SplitManifest).manifest.dialect
        if dialect and dialect.delimiter and (dialect.header_base64 or dialect.to_format().syntax != Syntax(b"\t")):
            raise InputError(
                f"{shown_path(path)} is the split of a table, whose files lack the key and may each have a header.\n"
                "Count its rows with 'catsplit merge OUT | catsplit count - --input-format table'."
            )


def _splits(engine: Engine, paths: Sequence[str]) -> Iterator[str]:
    for path in filter(STDIN.__ne__, paths):
        storage, folder = engine.locate(path)
        try:
            text = read_manifest_text(storage, folder) if (entry := storage.stat(folder)) and entry.is_folder else b""
        except OSError:  # reading it as plain files says what is wrong
            continue
        if job_of(text, folder) == "split":
            yield path


@dataclass(frozen=True)
class StoredWords:
    """Counts the words in a split's files. It is sent to tasks."""

    reader: SplitReader
    columns: tuple[Column, ...]
    words: Words
    categories: list[Keys]  # by file

    @classmethod
    def of(
        cls, split: SplitManifest, words: Words, field: str | None, by_category: bool, encoding: str | None
    ) -> "StoredWords":
        """With no `field`, the words of every stored column are counted."""
        reader, categories = SplitReader.of(split, encoding), split.categories
        is_ragged = isinstance(stored := reader.kept.stored_format, Table) and stored.is_ragged and not reader.parquet
        if field is not None and categories:
            columns = [reader.find_column(field, "--field")]
        else:
            columns = [WHOLE_LINE] if is_ragged else reader.columns or [WHOLE_LINE]
        words = replace(words, category_width=len(categories[0].path) if by_category and categories else 0)
        return cls(reader, tuple(columns), words, [category.path for category in categories for _ in category.files])

    def count(self, counter: Counter, segment: Segment, tally: Tally[FirstRejects]) -> Iterator[Counts]:
        rows: Tally = Tally()  # `tally` counts words
        position, line, room = Position(-1, 0), 0, LISTED_REJECTS
        for chunk in self.reader.read(segment, rows, self.columns):
            if chunk.position != position:
                position = chunk.position
                line = int(bool(self.reader.kept.header_line) and not (position.start or self.reader.parquet))
            for column, texts in enumerate(chunk.decoded()):
                found = self.words.find_in(texts, self.categories[position.source])
                if len(bad := found.rows_of(counter.add_words(found, tally)[:room])):
                    listed = shortened(chunk.columns[column][0].take(bad))
                    rejects = Rejects(position, line + bad, np.full(len(bad), NOT_UTF8, np.uint8), listed)
                    tally.add(Tally(details=FirstRejects((rejects,))))
                    room -= len(bad)
                yield from counter.take_if_full(tally)
            line += chunk.rows
        tally.add(replace(rows, written=0, skipped=0))

    def count_all(self, segments: Iterator[Segment], tally: Tally[FirstRejects]) -> Iterator[Counts]:
        counter = Counter(self.words, self.reader.format)
        for segment in segments:
            yield from self.count(counter, segment, tally)
        yield counter.take(tally)


@dataclass(kw_only=True)
class SplitCountJob(CountJob):
    split: FinishedOutput[SplitManifest]
    stored: StoredWords

    @property
    def count_segments(self) -> CountSegments:
        return self.stored.count_all

    def in_threads(self, engine: InProcessEngine, run: Run) -> ShardedTotals:
        totals = ThreadTotals(engine, self.ranking, self.items, self.reading.format)

        def count(segment: Segment) -> Tally:
            tally: Tally = Tally()
            totals.add(self.stored.count(totals.counters.own(), segment, tally))
            return tally

        segments = divide(self.sources, self.reading, SEGMENT_SIZE // 4)
        with closing(engine.in_order(partial(count, segment) for segment in segments)) as tallies:
            for tally in tallies:
                run.ledger.add(tally)
        return totals.finish(run.ledger)

    def finish(self, run: Run, result: ShardedTotals) -> Outcome:
        if not self.reading.encoding:
            check_unchanged(self.split, self.sources, run.ledger.checksums())
        return super().finish(run, result)
