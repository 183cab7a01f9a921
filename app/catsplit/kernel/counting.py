"""Tables of (item, count) pairs: adding them up, partitioning them by hash, ranking them and writing them as lines.

An item is UTF-8. One that combines several values has a SEPARATOR between them, a byte that UTF-8 never uses.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from catsplit.kernel.compiler import compiled, inlined
from catsplit.kernel.dictionary import Dictionary, hash_of, summary
from catsplit.kernel.memory import (
    BACKSLASH,
    LF,
    MARGIN,
    SPACE,
    TAB,
    Bytes,
    Ints,
    allocate,
    copy,
    load_word,
    lowest_bit,
    padded,
    to_int,
    unsigned,
)
from catsplit.kernel.sorting import RADIX_BITS, sort_lines
from catsplit.kernel.strings import Spans, Strings
from catsplit.kernel.utf8 import SEPARATOR

ONCE_EACH = np.zeros(0, np.int64)  # as weights

_ZERO = ord("0")
_MOST_DIGITS = 18
_SEARCHED_AT_ONCE = 256
# The letter that stands for a byte after a backslash, or 0.
_ESCAPE_LETTERS = np.zeros(256, np.uint8)
_ESCAPE_LETTERS[list(b"\t\n\r\\")] = list(b"tnr\\")


@dataclass(frozen=True)
class Counts:
    items: Strings  # its offsets start at 0
    counts: Ints

    @classmethod
    def join(cls, tables: Sequence["Counts"]) -> "Counts":
        if len(tables) == 1:
            return tables[0]
        starts = np.cumsum([0, *(len(table.items.text) for table in tables)]).tolist()
        if starts[-1] >= 2**31 - MARGIN:
            raise MemoryError("over 2 GB of distinct values in one table")
        data = np.concatenate([*(np.asarray(table.items.text) for table in tables), allocate(0)])
        ends = (table.items.offsets[1:] + start for table, start in zip(tables, starts, strict=False))
        offsets = np.concatenate([np.zeros(1, np.int32), *ends])
        return cls(Strings(data, offsets), np.concatenate([ONCE_EACH, *(table.counts for table in tables)]))

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def size(self) -> int:
        return len(self.items.data) + self.items.offsets.nbytes + self.counts.nbytes

    def take(self, indices: Ints) -> "Counts":
        return Counts(self.items.spans.take(indices).copy(), self.counts.take(indices))

    def summed(self) -> "Counts":
        """One pair for each item."""
        distinct = Dictionary(max(len(self), 1))
        codes = distinct.encode(self.items.spans)
        if len(distinct) == len(self):
            return self
        totals = np.zeros(len(distinct), np.int64)
        add_up(codes, self.counts, totals)
        return Counts(distinct.values().spans.copy(), totals)

    def by_hash(self, shards: int) -> Iterator[tuple[int, "Counts"]]:
        """An item goes to the same shard from every process."""
        owners = np.empty(len(self), np.int32)
        _find_shards(*self.items, shards, owners)
        return self._partition(owners, shards)

    def columns(self, count: int) -> list[Spans]:
        """The values of items that each combine so many."""
        data, offsets = self.items
        places = np.flatnonzero(data[: offsets[-1]] == SEPARATOR) if count > 1 else ONCE_EACH
        separators = places.reshape(len(self), count - 1).T.astype(np.int32, "C")
        bounds = zip([offsets[:-1], *(separators + 1)], [*separators, offsets[1:]], strict=True)
        return [Spans(data, starts, ends) for starts, ends in bounds]

    def order(self, is_grouped: bool) -> Ints:
        """Highest count first, and then by code point. Groups, which share all but the last value, stay together."""
        return byte_order(*self._sort_keys(is_grouped))

    def by_range(self, borders: "Counts", is_grouped: bool) -> Iterator[tuple[int, "Counts"]]:
        """Range n holds the pairs that come at or after n of the `borders`, which are in `order`."""
        ranges = np.zeros(len(self), np.int32)
        _find_ranges(*self._sort_keys(is_grouped), *borders._sort_keys(is_grouped), ranges)
        return self._partition(ranges, len(borders) + 1)

    def groups(self) -> Spans:
        """Each item up to its last separator."""
        data, offsets = self.items
        separators = np.flatnonzero(data[: offsets[-1]] == SEPARATOR).astype(np.int32)
        return Spans(data, offsets[:-1], separators[np.searchsorted(separators, offsets[1:]) - 1])

    def lines(self, ends_in_word: bool) -> Strings:
        """Values and then the count, with tabs between. Values are escaped; a word holds no tab, and stays as it is."""
        text = allocate(2 * len(self.items.text) + (3 + _MOST_DIGITS) * len(self))
        offsets = np.empty(len(self) + 1, np.int32)
        _write_lines(*self.items, self.counts, ends_in_word, text, offsets)
        return Strings(text, offsets)

    def _sort_keys(self, is_grouped: bool) -> tuple[Bytes, Ints]:
        keys, bounds = allocate(len(self.items.text) + 9 * len(self)), np.empty((len(self), 2), np.int64)
        _write_sort_keys(*self.items, self.counts, is_grouped, keys, bounds)
        return keys, bounds

    def _partition(self, owners: Ints, count: int) -> Iterator[tuple[int, "Counts"]]:
        """The parts that have pairs, with their numbers. Each is a copy, or a small one would keep all in memory."""
        grouped = self.take(np.argsort(owners.astype(np.min_scalar_type(count)), kind="stable"))  # a radix sort
        data, offsets = grouped.items
        for number, (first, last) in enumerate(pairwise([0, *np.bincount(owners).cumsum().tolist()])):
            if first < last:
                text, ends = padded(data[offsets[first] : offsets[last]]), offsets[first : last + 1] - offsets[first]
                yield number, Counts(Strings(text, ends), grouped.counts[first:last].copy())


@dataclass(frozen=True)
class Sum:
    """Tables that are added up only when they far outweigh the first, so that time and memory stay linear."""

    tables: tuple[Counts, ...] = ()
    size: int = 0

    @classmethod
    def of(cls, table: Counts) -> "Sum":
        return cls((table,), table.size)

    def __add__(self, other: "Sum") -> "Sum":
        both = Sum(self.tables + other.tables, self.size + other.size)
        return Sum.of(both.total()) if both.size > max(4 * both.tables[0].size, 2 << 20) else both

    def total(self) -> Counts:
        return Counts.join(self.tables).summed()


def byte_order(keys: Bytes, bounds: Ints) -> Ints:
    """The indices that sort strings, which `bounds` gives as rows of a start and an end. It is stable."""
    if not (count := len(bounds)):
        return np.zeros(0, np.int64)
    items, spare = np.empty((2, count, 2), np.int64)
    stack, counts = np.empty((count // 2 + 1, 3), np.int64), np.empty(1 << RADIX_BITS, np.int64)
    sort_lines(keys, bounds, np.zeros(count, np.int64), items, spare, stack, counts)
    return items[:, 1].copy()


def combine(columns: Sequence[Spans]) -> Strings:
    """Items of several values, one from each column."""
    sizes = sum((column.ends - column.starts + 1 for column in columns[1:]), columns[0].ends - columns[0].starts)
    offsets = np.zeros(len(sizes) + 1, np.int32)
    text = allocate(size := int(sizes.sum(dtype=np.int64)))
    if size >= 2**31 - MARGIN:
        raise MemoryError("over 2 GB of values in one table")
    np.cumsum(sizes, out=offsets[1:])
    places = offsets[:-1].copy()
    for column in columns:
        _place_values(*column, text, places, offsets[1:])
    return Strings(text, offsets)


def parse_counts(texts: Spans) -> Ints:
    """Digits, with any spaces around them. Anything else gives -1."""
    numbers = np.empty(len(texts.starts), np.int64)
    _parse_counts(*texts, numbers)
    return numbers


@compiled
def add_up(codes: Ints, weights: Ints, totals: Ints) -> None:
    for index in range(len(codes)):
        totals[unsigned(codes[index])] += weights[index] if len(weights) else 1


@compiled
def _find_shards(data: Bytes, offsets: Ints, count: int, shards: Ints) -> None:
    """By the hash's high bits, since a Dictionary uses the low ones."""
    for index in range(len(shards)):
        low, high = summary(data, to_int(offsets[index]), to_int(offsets[index + 1] - offsets[index]))
        shards[index] = (hash_of(low, high) >> 32 & 0xFFFFFFFF) * count >> 32


@compiled
def _find_ranges(keys: Bytes, bounds: Ints, borders: Bytes, border_bounds: Ints, ranges: Ints) -> None:
    """Binary searches that take each step together, so that they overlap, and with no branch on a comparison."""
    for first in range(0, len(ranges), _SEARCHED_AT_ONCE):
        left = len(border_bounds) + 1
        while left > 1:
            half = left >> 1
            for index in range(first, min(first + _SEARCHED_AT_ONCE, len(ranges))):
                key, border = bounds[unsigned(index)], border_bounds[unsigned(ranges[unsigned(index)] + half - 1)]
                ranges[unsigned(index)] += half * _is_at_least(keys, key[0], key[1], borders, border[0], border[1])
            left -= half


@inlined
def _is_at_least(data: Bytes, start: int, end: int, other: Bytes, other_start: int, other_end: int) -> bool:
    shared, at = min(end - start, other_end - other_start), 0
    while at < shared and load_word(data, start + at) == load_word(other, other_start + at):
        at += 8
    at += lowest_bit(load_word(data, start + at) ^ load_word(other, other_start + at)) >> 3
    if at >= shared:
        return end - start >= other_end - other_start
    return to_int(data[unsigned(start + at)]) > to_int(other[unsigned(other_start + at)])


@compiled
def _write_sort_keys(data: Bytes, offsets: Ints, counts: Ints, is_grouped: int, keys: Bytes, bounds: Ints) -> None:
    """The group, the count's size and bytes inverted, and the rest. Adding 1 to a byte puts the separator first."""
    at = 0
    for index in range(len(counts)):
        start, end, size = to_int(offsets[index]), to_int(offsets[index + 1]), 0
        bounds[index, 0], group_end = at, end if is_grouped else start
        while group_end > start and data[group_end - 1] != SEPARATOR:
            group_end -= 1
        while size < 8 and counts[index] >> 8 * size:
            size += 1
        for place in range(start, group_end):
            keys[at + place - start] = data[place] + 1
        at += group_end - start
        keys[at] = 255 - size
        for place in range(size):
            keys[at + size - place] = ~counts[index] >> 8 * place
        at += size + 1
        while group_end < end:
            keys[unsigned(at)] = data[unsigned(group_end)] + 1
            at, group_end = at + 1, group_end + 1
        bounds[index, 1] = at


@compiled
def _write_lines(data: Bytes, offsets: Ints, counts: Ints, ends_in_word: int, text: Bytes, line_offsets: Ints) -> None:
    at = line_offsets[0] = 0
    for index in range(len(counts)):
        start, end = to_int(offsets[index]), to_int(offsets[index + 1])
        word = end
        while ends_in_word and word > start and data[unsigned(word - 1)] != SEPARATOR:
            word -= 1
        while start < word:
            byte = data[unsigned(start)]
            if _ESCAPE_LETTERS[byte]:
                text[at], byte, at = BACKSLASH, _ESCAPE_LETTERS[byte], at + 1
            text[unsigned(at)] = TAB if byte == SEPARATOR else byte
            at, start = at + 1, start + 1
        at = copy(text, at, data, word, end)
        text[at], count, digits = TAB, counts[index], 1
        while count >= 10:
            count, digits = count // 10, digits + 1
        count = counts[index]
        for place in range(digits):
            text[at + digits - place], count = _ZERO + count % 10, count // 10
        at += digits + 1
        text[at] = LF
        at = line_offsets[index + 1] = at + 1


@compiled
def _place_values(data: Bytes, starts: Ints, ends: Ints, text: Bytes, places: Ints, item_ends: Ints) -> None:
    """Byte by byte, as a wide copy would overwrite the next item's earlier values."""
    for index in range(len(starts)):
        at, start = to_int(places[index]), to_int(starts[index])
        while start < ends[index]:
            text[unsigned(at)] = data[unsigned(start)]
            at, start = at + 1, start + 1
        if at < item_ends[index]:
            text[at] = SEPARATOR
        places[index] = at + 1


@compiled
def _parse_counts(data: Bytes, starts: Ints, ends: Ints, numbers: Ints) -> None:
    for index in range(len(starts)):
        start, end = to_int(starts[index]), to_int(ends[index])
        while start < end and data[start] == SPACE:
            start += 1
        while start < end and data[end - 1] == SPACE:
            end -= 1
        number = 0 if 0 < end - start <= _MOST_DIGITS else -1
        while start < end and number >= 0:
            digit = to_int(data[start]) - _ZERO
            number, start = number * 10 + digit if 0 <= digit <= 9 else -1, start + 1
        numbers[index] = number
