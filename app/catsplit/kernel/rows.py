"""The structural index of a text: where its rows and fields end, and which rows are not data.

A quote opens only at a field's start, or after spaces there. Its closing quote must stand before a delimiter or the
row's end. A quote that is not closed so spoils its own line, and reading starts afresh on the next.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catsplit.kernel.compiler import compiled, inlined
from catsplit.kernel.memory import (
    BACKSLASH,
    CR,
    LF,
    MARGIN,
    QUOTE,
    SPACE,
    TAB,
    WIDTH,
    Bytes,
    Ints,
    are_equal,
    count_bits,
    find,
    is_bom,
    low_bits,
    lowest_bit,
    mask_equal,
    padded,
    to_int,
    unsigned,
)
from catsplit.kernel.strings import Spans, Strings

# A row's status. All from FIELD_COUNT on are rejects.
GOOD, SKIPPED, FIELD_COUNT, TOO_SHORT, UNCLOSED_QUOTE, NOT_JSON, ABOVE_HEADER, EMPTY_KEY, NOT_UTF8, ZEROED = range(10)
# Flags for a row that has a quoted field, and for one with a line break inside.
HAS_QUOTES, HAS_LINE_BREAK = 1, 2

_ZEROED_SIZE = 512  # a crash leaves whole sectors of zeros
_NO_HEADERS = Strings.of([])


@dataclass(frozen=True)
class Syntax:
    """What divides a text. By default every line is a row of one field."""

    delimiter: bytes = b"\n"
    quoting: bool = False
    escaping: bool = False

    @property
    def is_multiline(self) -> bool:
        """Whether a row may hold a line break."""
        return self.quoting or self.escaping

    @cached_property
    def delimiter_array(self) -> Bytes:
        return padded(self.delimiter)


@dataclass(frozen=True)
class Rows:
    data: Bytes  # the text, and its margin
    syntax: Syntax
    starts: Ints  # of each row, and then where the last one's LF ends
    ends: Ints  # before each row's CRLF or LF
    status: Bytes
    flags: Bytes
    field_ends: Ints  # of all fields
    first_fields: Ints  # each row's index into `field_ends`, and then the number of fields

    def __len__(self) -> int:
        return len(self.ends)

    @property
    def size(self) -> int:
        return int(self.starts[-1])

    @property
    def text(self) -> memoryview:
        return self.data.data[: self.size]

    @property
    def spans(self) -> Spans:
        return Spans(self.data, self.starts[:-1], self.ends)

    def good_spans(self) -> Spans:
        """Empty for the rows that are not GOOD."""
        if not np.count_nonzero(self.status):
            return self.spans
        return Spans(self.data, self.starts[:-1], np.where(self.status == GOOD, self.ends, self.starts[:-1]))

    @property
    def field_counts(self) -> Ints:
        return np.diff(self.first_fields)

    def head(self, count: int) -> "Rows":
        columns = self.starts[: count + 1], self.ends[:count], self.status[:count], self.flags[:count]
        return Rows(self.data, self.syntax, *columns, self.field_ends, self.first_fields[: count + 1])

    def reject(self, are_faulty: NDArray[np.bool_], reason: int) -> None:
        """A row keeps the first status that it is given."""
        self.status[are_faulty & (self.status == GOOD)] = reason

    def field(self, index: int) -> Spans:
        """A field of each row, counted from 0. It is empty in rows that lack it, and in those that are not GOOD."""
        starts, ends = np.empty((2, len(self)), np.int32)
        gap = len(self.syntax.delimiter)
        _find_field(self.starts, self.status, self.field_ends, self.first_fields, index, gap, starts, ends)
        return Spans(self.data, starts, ends)

    def all_fields(self) -> Spans:
        """Those of every row, whatever its status. `first_fields` says where each row's begin."""
        ends = self.field_ends[: self.first_fields[-1]]
        starts = np.roll(ends, 1) + len(self.syntax.delimiter)
        starts[self.first_fields[:-1]] = self.starts[:-1]
        return Spans(self.data, starts, ends)

    def count(self, byte: int) -> int:
        return _count_bytes(self.data, self.size, byte)

    def count_lines(self) -> int:
        return self.count(LF) if self.syntax.is_multiline else len(self)

    def lines_before(self, rows: Ints) -> Ints:
        if not (self.syntax.is_multiline and np.count_nonzero(self.flags & HAS_LINE_BREAK)):
            return rows
        if len(rows) == 1:
            return np.array([_count_bytes(self.data, self.starts[rows[0]], LF)])
        return np.searchsorted(np.flatnonzero(self.data[: self.size] == LF), self.starts.take(rows))


class Indexer:
    """Reuses its arrays, so the rows of one call last only until the next."""

    def __init__(self, most_rows: int = 1 << 15) -> None:
        self._starts, self._ends, self._first_fields = np.empty((3, most_rows + WIDTH + 3), np.int32)
        self._status, self._flags = np.empty((2, most_rows + WIDTH + 3), np.uint8)
        self._field_ends = np.empty(0, np.int32)

    def index(
        self,
        data: Bytes,
        size: int,
        syntax: Syntax,
        *,
        is_final: bool = True,
        longest: int = 1 << 31,
        fields: int = 0,
        headers: Strings = _NO_HEADERS,
    ) -> Rows:
        """The first rows of `size` bytes that end in LF. Unless `is_final`, none that more text could change.

        A quote must be closed within `longest` bytes, so that no result depends on where the text was cut.
        Rows are checked against `fields` if that is not 0. `headers` are SKIPPED.
        """
        if len(self._field_ends) < size + WIDTH:
            self._field_ends = np.empty(size + (size >> 3) + WIDTH, np.int32)
        self._status[: size + 1] = self._flags[: size + 1] = 0
        arrays: tuple[Any, ...] = (
            self._starts,
            self._ends,
            self._status,
            self._flags,
            self._field_ends,
            self._first_fields,
        )
        reading = data, size, syntax.delimiter_array, syntax.quoting, syntax.escaping, is_final, longest
        count = _index(*reading, fields, *headers, *arrays)
        return Rows(data, syntax, *arrays).head(count)


def index_text(text: bytes | memoryview, syntax: Syntax, **checks: Any) -> Rows:
    """All the rows of a small text that ends in LF, in arrays of their own."""
    data = padded(text)
    return Indexer(_count_bytes(data, len(text), LF) + 1).index(data, len(text), syntax, **checks)


@compiled
def _index(
    data: Bytes,
    size: int,
    delimiter: Bytes,
    quoting: int,
    escaping: int,
    is_final: int,
    longest: int,
    fields: int,
    header_text: Bytes,
    header_offsets: Ints,
    starts: Ints,
    ends: Ints,
    status: Bytes,
    flags: Bytes,
    field_ends: Ints,
    first_fields: Ints,
) -> int:
    count = _find_separators(
        data, size, delimiter, quoting, escaping, is_final, longest, status, flags, field_ends, first_fields
    )
    start = starts[0] = 0
    for row in range(count):
        last_field = unsigned(first_fields[row + 1] - 1)
        newline = to_int(field_ends[last_field])
        end = newline - (newline > start and data[unsigned(newline - 1)] == CR)
        ends[row] = field_ends[last_field] = end
        if fields and first_fields[row + 1] - first_fields[row] != fields and status[row] == GOOD:
            status[row] = FIELD_COUNT
        if end - start >= _ZEROED_SIZE and _is_zeroed(data, end - _ZEROED_SIZE):
            status[row] = ZEROED
        if _is_blank(data, start, end, delimiter, quoting):
            status[row] = SKIPPED
        for header in range(len(header_offsets) - 1):
            at = to_int(header_offsets[header])
            if header_offsets[header + 1] - at == end - start and are_equal(data, start, header_text, at, end - start):
                status[row] = SKIPPED
        start = starts[row + 1] = newline + 1
    return count


@inlined
def _find_separators(
    data: Bytes,
    size: int,
    delimiter: Bytes,
    quoting: int,
    escaping: int,
    is_final: int,
    longest: int,
    status: Bytes,
    flags: Bytes,
    field_ends: Ints,
    first_fields: Ints,
) -> int:
    """Visits only the bytes that may matter, which a vector compare finds. Returns the number of whole rows."""
    gap = len(delimiter) - MARGIN
    block = row = field = first_fields[0] = 0
    while block < size and row < len(first_fields) - WIDTH - 3:
        newlines, delimiters = mask_equal(data, block, LF), mask_equal(data, block, delimiter[0])
        special = mask_equal(data, block, QUOTE if quoting else BACKSLASH) if quoting or escaping else 0
        special |= delimiters if gap > 1 else 0
        pending, following = (newlines | delimiters | special) & low_bits(size - block), block + WIDTH
        if not special:
            row, field = _add_separators(block, pending, newlines, row, field, field_ends, first_fields)
            pending = 0
        while pending:
            bit = lowest_bit(pending)
            pending &= pending - 1
            at = block + bit
            if special >> bit & 1:
                is_separator, resume = False, at + 1
                if gap > 1 and at + gap < size and are_equal(data, at, delimiter, 0, gap):
                    is_separator, resume = True, at + gap
                elif quoting and data[at] == QUOTE:
                    start = field_ends[field - 1] + (gap if field > first_fields[row] else 1) if field else 0
                    if _opens_field(data, start, at):
                        end, has_newline = _closing_quote(data, at, size, escaping)
                        if end > size and not is_final and size - at <= longest:
                            return row
                        if end < size and end - at <= longest and _ends_field(data, end, size, delimiter):
                            flags[row] |= HAS_QUOTES | HAS_LINE_BREAK * has_newline
                            resume = end
                        elif at == start:
                            status[row], resume = UNCLOSED_QUOTE, find(data, at, LF)
                elif escaping and not quoting and data[at] == BACKSLASH:
                    resume = at + 2 + (data[at + 1] == CR and data[at + 2] == LF)
                    if resume == size and is_final:  # the text ends inside a row
                        status[row], resume = FIELD_COUNT, size - 1
                    elif data[resume - 1] == LF:
                        flags[row] |= HAS_LINE_BREAK
                pending &= ~low_bits(resume - block)
                following = max(following, resume)
                if not is_separator:
                    continue
            field_ends[unsigned(field)] = at
            field += 1
            first_fields[unsigned(row + 1)] = field
            row += newlines >> bit & 1
        block = following
    return row


@inlined
def _add_separators(
    block: int, separators: int, newlines: int, row: int, field: int, field_ends: Ints, first_fields: Ints
) -> tuple[int, int]:
    """For a block with nothing special. Writing a few entries too many is quicker than a mispredicted branch."""
    newlines &= separators
    rows_after, fields_after = row + count_bits(newlines), field + count_bits(separators)
    while True:
        for _ in range(2):
            row += 1
            first_fields[unsigned(row)] = field + count_bits(separators & (newlines ^ (newlines - 1)))
            newlines &= newlines - 1
        if not newlines:
            break
    while True:
        for _ in range(8):
            field_ends[unsigned(field)] = block + lowest_bit(separators)
            field += 1
            separators &= separators - 1
        if not separators:
            return rows_after, fields_after


@inlined
def _opens_field(data: Bytes, start: int, quote: int) -> bool:
    while quote > start and data[quote - 1] == SPACE:
        quote -= 1
    return quote == start or (quote == start + 3 and is_bom(data, start))


@inlined
def _closing_quote(data: Bytes, opening: int, size: int, escaping: int) -> tuple[int, bool]:
    """Just past it, or past `size` if there is none; and whether a line ends before it."""
    at, newlines = opening + 1, 0
    while at < size:
        found = mask_equal(data, at, QUOTE) | (mask_equal(data, at, BACKSLASH) if escaping else 0)
        newlines |= mask_equal(data, at, LF) & (found - 1) & ~found
        at += lowest_bit(found)
        if found and at < size:
            if data[at] == QUOTE and data[at + 1] != QUOTE:
                return at + 1, newlines != 0
            newlines |= data[at + 1] == LF
            at += 2
    return size + 1, True


@inlined
def _ends_field(data: Bytes, at: int, size: int, delimiter: Bytes) -> bool:
    gap = len(delimiter) - MARGIN
    if data[at] == LF or (data[at] == CR and data[at + 1] == LF):
        return True
    return at + gap < size and are_equal(data, at, delimiter, 0, gap)


@inlined
def _is_zeroed(data: Bytes, start: int) -> bool:
    end = start + _ZEROED_SIZE
    while end > start and mask_equal(data, end - WIDTH, 0) == -1:
        end -= WIDTH
    return end == start


@inlined
def _is_blank(data: Bytes, at: int, end: int, delimiter: Bytes, quoting: int) -> bool:
    """Whether a row holds nothing but spaces and empty fields."""
    gap = len(delimiter) - MARGIN
    while at < end:
        byte = data[unsigned(at)]
        if byte == delimiter[0] and at + gap <= end and are_equal(data, at, delimiter, 0, gap):
            at += gap
        elif byte == SPACE or byte == TAB:
            at += 1
        elif byte == QUOTE and quoting and data[at + 1] == QUOTE and data[at + 2] != QUOTE:
            at += 2
        elif byte == 0xEF and is_bom(data, at):
            at += 3
        else:
            return False
    return True


@compiled
def _find_field(
    row_starts: Ints,
    status: Bytes,
    field_ends: Ints,
    first_fields: Ints,
    index: int,
    gap: int,
    starts: Ints,
    ends: Ints,
) -> None:
    for row in range(len(status)):
        field = first_fields[row] + index
        if status[row] == GOOD and field < first_fields[row + 1]:
            starts[row] = field_ends[unsigned(field - 1)] + gap if index else row_starts[row]
            ends[row] = field_ends[unsigned(field)]
        else:
            starts[row] = ends[row] = row_starts[row]


@compiled
def _count_bytes(data: Bytes, size: int, byte: int) -> int:
    count = 0
    for block in range(0, size, WIDTH):
        count += count_bits(mask_equal(data, block, byte) & low_bits(size - block))
    return count
