"""Finding the quoted fields of CSV.

A quote opens only at a field's start, and its closing quote must stand before a delimiter or a row end. One that is
never closed so is broken: it spoils its own line, and reading starts afresh on the next.
"""

from dataclasses import dataclass

import numpy as np

from catsplit.core.arrays import NO_INTS, Bytes, Ints
from catsplit.core.bits import next_set, pack, sparse_positions
from catsplit.core.matching import LF, QUOTE, holds, reached


@dataclass(frozen=True)
class Quotes:
    starts: Ints  # of each quoted field
    ends: Ints  # just past its closing quote
    broken: Ints

    def before(self, end: int) -> "Quotes":
        count = np.searchsorted(self.starts, end)
        return Quotes(self.starts[:count], self.ends[:count], self.broken[self.broken < end])


NO_QUOTES = Quotes(NO_INTS, NO_INTS, NO_INTS)


def find_quotes(data: Bytes, delimiter: bytes, longest: int) -> tuple[Quotes, int]:
    """The quotes in whole lines, and the offset from which more data could change them.

    A field may be `longest` bytes long, so that no result depends on where the data was cut.
    """
    quotes = sparse_positions(data == QUOTE)
    if not len(quotes):
        return NO_QUOTES, len(data)

    # Doubled quotes are data, so only the length of a run of quotes matters: an odd one opens or closes.
    firsts = np.flatnonzero(np.diff(quotes, prepend=-2) != 1)
    run_starts, lengths = quotes[firsts], np.diff(firsts, append=len(quotes))
    run_ends, odd = run_starts + lengths, (lengths & 1).astype(np.bool_)
    openers = np.flatnonzero(holds(data, run_starts - 1, b"\n") | holds(data, run_starts - len(delimiter), delimiter))
    next_odd_end = np.append(run_ends[odd], 0)[np.cumsum(odd)[openers]]
    starts, ends = run_starts[openers], np.where(odd[openers], next_odd_end, run_ends[openers])

    unended = ends == 0
    at_field_end = holds(data, ends, delimiter) | holds(data, ends, b"\n") | holds(data, ends, b"\r\n")
    closed = at_field_end & ~unended & (ends - starts <= longest)
    real = reached(starts, np.where(closed, ends, starts + 1))
    if (real & ~closed).any():  # most of those that are not closed stand inside a field, and are never reached
        ends[~closed] = next_set(pack(data == LF), starts[~closed])
        real = reached(starts, ends)

    undecided = starts[real & unended & (len(data) - starts <= longest)]
    fields = real & closed
    return Quotes(starts[fields], ends[fields], starts[real & ~closed]), int(undecided.min(initial=len(data)))
