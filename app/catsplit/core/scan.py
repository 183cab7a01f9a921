"""Finding the rows and fields of a chunk, with no Python per row.

Delimiters are counted and found in a bit map. Listing them would cost each row its number of fields.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catsplit.core.arrays import Bytes, Ints
from catsplit.core.bits import Words, are_set, count_before, covered, next_set, nth_set, pack, sparse_positions, unpack
from catsplit.core.matching import LF, before_cr, holds, reached
from catsplit.core.quotes import Quotes


@dataclass(frozen=True)
class Rows:
    data: Bytes
    delimiters: Words  # where each starts
    delimiter_size: int
    first_delimiters: Ints  # how many stand before each row
    field_counts: Ints
    starts: Ints
    newlines: Ints  # each row's LF

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def ends(self) -> Ints:
        return before_cr(self.data, self.newlines)

    def where(self, indices: Ints) -> "Rows":
        columns = (self.first_delimiters, self.field_counts, self.starts, self.newlines)
        return Rows(self.data, self.delimiters, self.delimiter_size, *(column.take(indices) for column in columns))

    def field(self, index: int, fields: int) -> tuple[Ints, Ints]:
        """Where a field starts and ends, in rows that all have `fields` fields."""
        starts = self._delimiter(index - 1) + self.delimiter_size if index else self.starts
        return starts, self.ends if index == fields - 1 else next_set(self.delimiters, starts)

    def _delimiter(self, index: int) -> Ints:
        if index == 0:
            return next_set(self.delimiters, self.starts)
        return nth_set(self.delimiters, self.first_delimiters + index)


def scan(data: Bytes, delimiter: bytes, quotes: Quotes) -> tuple[Rows, Ints]:
    """The rows of `data`, which ends in LF, and the offset of every LF, also of those inside quotes."""
    mask = data == LF
    line_ends = newlines = sparse_positions(mask)
    delimiters = pack(np.equal(data, delimiter[0], out=mask))
    if len(quotes.starts):
        outside = ~covered(len(data), quotes.starts, quotes.ends)
        newlines = line_ends[are_set(outside, line_ends)]
        delimiters &= outside
    if len(delimiter) > 1:
        delimiters = _keep_whole(delimiters, data, delimiter)
    counted = count_before(delimiters, newlines)
    firsts, starts = _previous(counted, 0), _previous(newlines, 1)
    return Rows(data, delimiters, len(delimiter), firsts, counted - firsts + 1, starts, newlines), line_ends


def _keep_whole(first_bytes: Words, data: Bytes, delimiter: bytes) -> Words:
    """Of the places that hold a delimiter's first byte, those where one starts."""
    starts = np.flatnonzero(unpack(first_bytes))
    starts = starts[holds(data, starts, delimiter)]
    starts = starts[reached(starts, starts + len(delimiter))]
    return covered(len(data), starts, starts + 1)


def _previous(values: Ints, plus: int) -> Ints:
    shifted = np.empty_like(values)
    shifted[:1] = 0
    np.add(values[:-1], plus, out=shifted[1:])
    return shifted
