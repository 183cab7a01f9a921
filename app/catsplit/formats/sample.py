"""Lines from an input as rows and fields, and what they show of a table's shape."""

import re
from collections import Counter
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from catsplit.formats.table import CSV_DELIMITERS, Table
from catsplit.kernel.memory import SPACE, Ints
from catsplit.kernel.rows import GOOD, HAS_LINE_BREAK, SKIPPED, Rows, Syntax, index_text

_HASH = ord("#")
_WHOLE_SHARE = 0.9  # some of the rows between two stray quotes may be broken


class Excerpt(NamedTuple):
    text: bytes  # whole lines
    is_last: bool  # the input ends here


class SampledRow(NamedTuple):
    offset: int
    spellings: list[bytes]
    values: list[str]

    def is_quoted(self, column: int) -> bool:
        spelling = self.spellings[column].lstrip(b" ")
        return len(spelling) > 1 and spelling.startswith(b'"') and spelling.endswith(b'"')


class Sample:
    """An excerpt in one reading."""

    def __init__(self, excerpt: Excerpt, table: Table) -> None:
        self.table = replace(table, header=())
        self.index = index_text(excerpt.text, table.syntax, is_final=excerpt.is_last)
        if not len(self.index):
            self.index = index_text(excerpt.text, table.syntax)
        self._counts = self.index.field_counts * (self.index.status == GOOD)

    def counts(self, offset: int = 0) -> Ints:
        """The number of fields in each row from `offset` on, or 0 if it is broken. Blanks and comments are left out."""
        starts, data = self.index.starts[:-1], self.index.data
        are_comments = (data[starts] == _HASH) & ((data[starts + 1] == SPACE) | (data[starts + 1] == _HASH))
        return self._counts[(self.index.status != SKIPPED) & ~are_comments & (starts >= offset)]

    @cached_property
    def rows(self) -> list[SampledRow]:
        return self._decode(self.index)

    def first_row(self, fields: int) -> SampledRow | None:
        """If it stands at the very start, and has that many fields."""
        return self._decode(self.index.head(1))[0] if fields in self._counts[:1] else None

    def _decode(self, index: Rows) -> list[SampledRow]:
        fields = index.all_fields()
        spellings, values = fields.to_list(), self.table.decode(fields)
        each = zip(index.starts.tolist(), pairwise(index.first_fields.tolist()), index.status.tolist(), strict=False)
        return [SampledRow(at, spellings[a:b], values[a:b]) for at, (a, b), status in each if status != SKIPPED]

    def with_count(self, fields: int) -> list[SampledRow]:
        return [
            row
            for row, count in zip(self.rows, self._counts[self.index.status != SKIPPED].tolist(), strict=True)
            if count == fields
        ]


def usual_count(counts: Ints) -> int:
    """The commonest number of fields above one, or else one."""
    return next((fields for fields, _ in Counter(counts[counts > 1].tolist()).most_common(1)), 1)


def find_escapes(text: memoryview) -> set[bytes]:
    """The bytes that follow a backslash."""
    return set(re.findall(rb"(?s)\\(.)", text))


def are_from_a_database(escapes: set[bytes], syntax: Syntax) -> bool:
    """Whether each is one that a database writes, and some are no accident."""
    written = {bytes([byte]) for byte in b"\\0bfnrtvNZ\r\n" + syntax.delimiter + b'"' * syntax.quoting}
    is_export = b"N" in escapes or (syntax.delimiter not in CSV_DELIMITERS and not syntax.quoting)
    return escapes <= written and is_export and bool(escapes & {b"\\", b"\n"} or {b"N"} < escapes)


def swallowed_lines(rows: Rows, fields: int) -> tuple[Ints, Ints]:
    """The good rows whose lines would each be a whole row, as between two stray quotes, and how many those are."""
    joined = np.flatnonzero(rows.flags & HAS_LINE_BREAK)
    if not len(joined := joined[rows.status[joined] == GOOD]):
        return joined, joined
    texts = rows.spans._replace(ends=rows.starts[1:]).take(joined).copy()
    lines = index_text(texts.text, Syntax(rows.syntax.delimiter), fields=fields)
    firsts = np.searchsorted(lines.starts, texts.offsets[:-1])
    whole, filled = (
        np.add.reduceat(flags, firsts, dtype=int) for flags in (lines.status == GOOD, lines.status != SKIPPED)
    )
    are_swallowing = (whole > 1) & (whole >= _WHOLE_SHARE * filled)
    return joined[are_swallowing], whole[are_swallowing]
