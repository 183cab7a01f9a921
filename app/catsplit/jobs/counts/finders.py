"""Three ways to find the items of a chunk: all words, one word of each line, or one field of a table."""

from codecs import BOM_UTF8
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow.compute as pc

from catsplit.core import rejects
from catsplit.core.arrays import Ints, Mask, binary_array, cut_out, offsets_of, to_mask
from catsplit.core.chunk import Chunk
from catsplit.core.dialect import Dialect
from catsplit.core.keys import unquote
from catsplit.core.matching import before_cr
from catsplit.core.parse import blank_row, header_spellings, rows_above_header, rows_with_unclosed_quote
from catsplit.core.scan import Rows, scan
from catsplit.core.words import first_words, line_bounds, nth_words, word_bounds
from catsplit.jobs.counts.found import Found
from catsplit.jobs.counts.lines import as_lines
from catsplit.jobs.counts.match import Match

Finder = Callable[[Chunk], Found]


def all_words(chunk: Chunk) -> Found:
    return Found(chunk.data, *word_bounds(chunk.data))


@dataclass(frozen=True)
class NthWord:
    number: int
    match: Match | None

    def __call__(self, chunk: Chunk) -> Found:
        line_starts, newlines = line_bounds(chunk.data)
        find = first_words if self.number == 1 else partial(nth_words, number=self.number)
        starts, ends, is_skipped = find(chunk.data, line_starts, newlines)
        if self.match:
            is_skipped |= ~self.match(cut_out(chunk.data, line_starts, before_cr(chunk.data, newlines)))
        is_short = starts > newlines
        if not (is_short.any() or is_skipped.any()):
            return Found(chunk.data, starts, ends, line_ends=newlines)
        good, short = np.flatnonzero(~is_skipped & ~is_short), newlines[is_short & ~is_skipped]
        return Found(chunk.data, starts[good], ends[good], int(is_skipped.sum()), {rejects.TOO_SHORT: short}, newlines)


@dataclass(frozen=True)
class TableField:
    """Gives the field as the input spells it. Logs are ragged, so unless `is_strict` any row that has it is good."""

    dialect: Dialect
    headers: frozenset[bytes]
    is_strict: bool
    match: Match | None

    def __call__(self, chunk: Chunk) -> Found:
        rows, line_ends = scan(chunk.data, self.dialect.delimiter, chunk.quotes)
        is_left = ~self._is_skipped(rows)
        skipped, rejected = len(rows) - int(is_left.sum()), {}
        for reason, is_faulty in self._faults(chunk, rows).items():
            rejected[reason] = rows.starts[is_left & is_faulty]
            is_left &= ~is_faulty
        good = rows if is_left.all() else rows.where(np.flatnonzero(is_left))
        starts, ends = good.field(self.dialect.key, self.dialect.key + 2)
        return Found(chunk.data, starts, np.minimum(ends, good.ends), skipped, rejected, line_ends)

    def _is_skipped(self, rows: Rows) -> Mask:
        """Blank rows, headers, and rows that do not match."""
        delimiter, headers = self.dialect.delimiter, header_spellings(self.headers)
        could_start = np.zeros(256, np.bool_)
        could_start[[*b' \t\r\n"', BOM_UTF8[0], delimiter[0], *(header[0] for header in headers)]] = True
        is_skipped: Mask = could_start.take(rows.data.take(rows.starts))
        suspects = np.flatnonzero(is_skipped)
        texts = cut_out(rows.data, rows.starts[suspects], rows.ends[suspects])
        is_blank = pc.match_substring_regex(texts, blank_row(delimiter, self.dialect.quoting))
        is_skipped[suspects] = to_mask(is_blank) | to_mask(pc.is_in(texts, binary_array(headers)))
        return is_skipped | ~self.match(cut_out(rows.data, rows.starts, rows.ends)) if self.match else is_skipped

    def _faults(self, chunk: Chunk, rows: Rows) -> dict[str, Mask]:
        is_above, is_unclosed = np.zeros((2, len(rows)), np.bool_)
        is_above[rows_above_header(chunk, rows)] = is_unclosed[rows_with_unclosed_quote(chunk, rows)] = True
        faults = {rejects.ABOVE_HEADER: is_above, rejects.UNCLOSED_QUOTE: is_unclosed}
        if self.is_strict:
            return faults | {rejects.FIELD_COUNT: rows.field_counts != self.dialect.fields}
        return faults | {rejects.TOO_SHORT: rows.field_counts <= self.dialect.key}


@dataclass(frozen=True)
class WordsOfField:
    field: TableField

    def __call__(self, chunk: Chunk) -> Found:
        found = self.field(chunk)
        values = cut_out(found.data, found.starts, found.ends)
        lines = as_lines(unquote(values) if self.field.dialect.quoting else values)
        offsets = offsets_of(lines)
        data = np.frombuffer(lines.buffers()[2], np.uint8, offsets[-1])
        starts, ends = word_bounds(data)

        def in_chunk(places: Ints) -> Ints:
            return found.starts[np.searchsorted(offsets, places, "right") - 1]

        return replace(found, data=data, starts=starts, ends=ends, in_chunk=in_chunk)
