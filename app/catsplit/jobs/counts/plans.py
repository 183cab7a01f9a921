"""From the options of a count to its plan."""

import logging
from dataclasses import dataclass, replace

from catsplit.core.errors import InputError
from catsplit.input.head import read_head
from catsplit.input.plan import Reading
from catsplit.input.sample import sample_rows, usual_count
from catsplit.input.sniff import CSV_DELIMITERS, Hints
from catsplit.input.sources import Locate, Source, describe
from catsplit.input.table import Table, survey
from catsplit.jobs.counts.counter import CountPlan
from catsplit.jobs.counts.finders import NthWord, TableField, WordsOfField, all_words
from catsplit.jobs.counts.match import Match
from catsplit.jobs.counts.respell import FieldSpelling, WordSpelling

log = logging.getLogger("catsplit.counts")

_WORDS_CHUNK_SIZE = 2 << 20  # the arrays of a chunk's words are several times its size, and should stay in the cache


@dataclass(frozen=True)
class Planner:
    sources: list[Source]
    locate: Locate
    reading: Reading

    def words(self, hints: Hints, spelling: WordSpelling) -> CountPlan:
        if hints.key is not None and (table := self._table(hints)).dialect:
            field = TableField(table.dialect, table.headers, hints.fields is not None, None)
            return CountPlan(self.sources, _for_words(table.reading), WordsOfField(field), spelling, "word")
        self._check_text()
        return CountPlan(self.sources, _for_words(self.reading), all_words, spelling, "word")

    def values(self, hints: Hints, match: Match | None) -> CountPlan:
        is_table = hints.delimiter or hints.quoting or hints.header or hints.fields or isinstance(hints.key, str)
        if is_table and (table := self._table(hints)).dialect:
            field = TableField(table.dialect, table.headers, hints.fields is not None, match)
            return CountPlan(self.sources, table.reading, field, FieldSpelling(table.dialect.quoting), "line")
        self._check_text()
        number = hints.key if isinstance(hints.key, int) else 1
        return CountPlan(self.sources, self.reading, NthWord(number, match), WordSpelling(), "line")

    def _check_text(self) -> None:
        def check(source: Source) -> None:
            read_head(source, self.locate(source.path)[0], self.reading)

        if self.sources:
            self.locate(self.sources[0].path)[0].map(check, self.sources)
        log.info("Reading %s", describe(self.sources))

    def _table(self, hints: Hints) -> Table:
        try:
            table = survey(self.sources, self.locate, self.reading, hints)
        except InputError:
            if hints.fields or not (fields := self._usual_fields(hints)):
                raise
            table = survey(self.sources, self.locate, self.reading, replace(hints, fields=fields))
        log.info("Reading %s: %s", describe(self.sources), table.dialect or "no rows")
        return table

    def _usual_fields(self, hints: Hints) -> int | None:
        """The split wants rows that agree on their number of fields, and the lines of a log need not."""
        if not hints.delimiter or isinstance(hints.key, str):
            return None
        quoting = hints.delimiter in CSV_DELIMITERS if hints.quoting is None else hints.quoting
        heads = (read_head(source, self.locate(source.path)[0], self.reading) for source in self.sources)
        rows = next(filter(None, (sample_rows(head, hints.delimiter, quoting, self.reading) for head in heads)), [])
        return max(usual_count(rows)[0], hints.key or 1)


def _for_words(reading: Reading) -> Reading:
    return replace(reading, chunk_size=min(reading.chunk_size, _WORDS_CHUNK_SIZE))
