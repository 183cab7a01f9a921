"""Blocks: rows of one category, joined. Rows are handled once, on their way into a `Partitioner`."""

import ctypes
import os
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from isal import isal_zlib

from catsplit.kernel.compiler import compiled, inlined
from catsplit.kernel.memory import (
    LF,
    MARGIN,
    WIDTH,
    Bytes,
    Ints,
    allocate,
    call_crc32,
    copy,
    create_file,
    grown,
    make_folder,
    prefetch,
    read_at,
    to_int,
    unsigned,
    write,
)
from catsplit.kernel.rows import GOOD, Rows
from catsplit.kernel.strings import Strings

TO_THE_END = 1 << 30  # as the last field of a run
BATCH_SIZE = 2 << 20  # stays in the cache until it has been written

_FIRST_PAGE, _LARGEST_PAGE = 256, 32 << 10
_BATCH_BLOCKS = 2048
_SLASH = ord("/")
_LOOK_AHEAD = 16  # rows
_CRC_POLYNOMIAL, _CRC_ONE = 0xEDB88320, 1 << 31
# Of a category: where its next row goes, where its open page ends, that page's number, and the rows in it.
_AT, _LIMIT, _PAGE, _OPEN_ROWS = range(4)
# Of a page. Number 0 stands for none.
_NEXT, _START, _END, _ROWS = range(4)
_USED_BYTES, _USED_PAGES, _LONGEST = range(3)


class Blocks(NamedTuple):
    """The blocks of one category stand in input order."""

    categories: Ints
    rows: Ints
    texts: Strings

    def each(self) -> Iterator[tuple[int, int, memoryview]]:
        return zip(self.categories.tolist(), self.rows.tolist(), self.texts.views(), strict=True)


class Partitioner:
    """Holds rows by category, each category's in a chain of growing pages. It serves one thread, again and again."""

    def __init__(self, expected_size: int) -> None:
        self._arena = allocate(2 * expected_size)  # memory is taken only as it is written
        self._pages = np.zeros((1024, 4), np.int32)
        self._cursors, self._first_pages = np.zeros((0, 4), np.int32), np.zeros(0, np.int32)
        self._used = np.zeros(3, np.int64)
        self.clear()

    @property
    def size(self) -> int:
        return int(self._used[_USED_BYTES])

    def categories(self) -> Ints:
        """Those that have rows."""
        return np.flatnonzero(self._first_pages).astype(np.int32)

    def add(self, rows: Rows, categories: Ints, count: int, runs: Ints) -> None:
        """Copy the GOOD rows to their categories, which number `count`.

        `runs` holds the first and last field of each run of fields to keep. No field may be in two.
        """
        self._cursors, self._first_pages = grown(self._cursors, count), grown(self._first_pages, count)
        index = rows.data, rows.starts, rows.status, rows.field_ends, rows.first_fields, rows.syntax.delimiter_array
        done = 0
        while (done := _scatter(*index, runs, categories, done, self._arena, *self._tables(), self._used)) < len(rows):
            self._pages = grown(self._pages, self._used[_USED_PAGES] + 1)
            self._arena = grown(self._arena, self.size + rows.size + _LARGEST_PAGE + 2 * MARGIN)

    def take(self, categories: Ints, block_size: int = BATCH_SIZE) -> Iterator[Blocks]:
        """Remove the rows of these categories, while other threads may take others. A batch lasts until the next."""
        batch = allocate(max(self._used[_LONGEST], BATCH_SIZE))
        while len(categories):
            owners, rows, offsets = np.zeros((3, _BATCH_BLOCKS + 1), np.int32)
            count = _gather(categories, block_size, self._arena, *self._tables(), batch, owners, rows, offsets)
            categories = categories[self._first_pages.take(categories) != 0]
            yield Blocks(owners[:count], rows[:count], Strings(batch, offsets[: count + 1]))

    def clear(self) -> None:
        self._cursors[:] = self._first_pages[:] = 0
        self._used[:] = 0, 1, 0

    def _tables(self) -> tuple[Ints, Ints, Ints]:
        return self._pages, self._cursors, self._first_pages


@compiled
def _scatter(
    data: Bytes,
    starts: Ints,
    status: Bytes,
    field_ends: Ints,
    first_fields: Ints,
    delimiter: Bytes,
    runs: Ints,
    categories: Ints,
    first: int,
    arena: Bytes,
    pages: Ints,
    cursors: Ints,
    first_pages: Ints,
    used: Ints,
) -> int:
    """Returns the first row for which there is no room."""
    gap = len(delimiter) - MARGIN
    for row in range(max(first, 0), len(status)):
        coming = categories[min(row + _LOOK_AHEAD, len(status) - 1)]
        if 0 <= coming < len(cursors):
            prefetch(arena, cursors[unsigned(coming), _AT] + WIDTH)
            prefetch(arena, cursors[unsigned(coming), _AT])
        if status[row] != GOOD:
            continue
        category, most = unsigned(categories[row]), starts[row + 1] - starts[row]
        cursor = cursors[category]
        if cursor[_AT] + most > cursor[_LIMIT]:
            old, new, at = cursor[_PAGE], used[_USED_PAGES], used[_USED_BYTES]
            size = max(min((cursor[_LIMIT] - pages[old, _START]) * 3 // 2, _LARGEST_PAGE), _FIRST_PAGE, most)
            if new == len(pages) or at + size + WIDTH + MARGIN > len(arena):
                return row
            if old:
                pages[old, _NEXT], pages[old, _END], pages[old, _ROWS] = new, cursor[_AT], cursor[_OPEN_ROWS]
            else:
                first_pages[category] = new
            pages[new, _NEXT], pages[new, _START] = 0, at
            cursor[_AT], cursor[_LIMIT], cursor[_PAGE], cursor[_OPEN_ROWS] = at, at + size, new, 0
            used[_USED_BYTES], used[_USED_PAGES], used[_LONGEST] = at + size + WIDTH, new + 1, max(used[_LONGEST], size)
        at, field, last_field = to_int(cursor[_AT]), to_int(first_fields[row]), first_fields[row + 1] - 1
        run = 0
        while run < len(runs) and field + runs[run, 0] <= last_field:
            start = field_ends[unsigned(field + runs[run, 0] - 1)] + gap if runs[run, 0] else starts[row]
            end = field_ends[unsigned(min(field + runs[run, 1], last_field))]
            if run:
                at = copy(arena, at, delimiter, 0, gap)
            at = copy(arena, at, data, to_int(start), to_int(end))
            run += 1
        cursor[_AT], cursor[_OPEN_ROWS] = at + 1, cursor[_OPEN_ROWS] + 1
        arena[unsigned(at)] = LF
    return len(status)


@compiled
def _gather(
    categories: Ints,
    block_size: int,
    arena: Bytes,
    pages: Ints,
    cursors: Ints,
    first_pages: Ints,
    batch: Bytes,
    owners: Ints,
    rows: Ints,
    offsets: Ints,
) -> int:
    """Join pages into blocks until the batch is full, and return the number of blocks."""
    count = at = 0
    for category in categories:
        cursor, is_open = cursors[category], False
        pages[cursor[_PAGE], _END], pages[cursor[_PAGE], _ROWS] = cursor[_AT], cursor[_OPEN_ROWS]
        while first_pages[category]:
            page = pages[first_pages[category]]
            size = page[_END] - page[_START]
            for ahead in range(0, _FIRST_PAGE, WIDTH):
                prefetch(arena, pages[page[_NEXT], _START] + ahead)
            is_open = is_open and at + size - offsets[count - 1] <= block_size
            if at + size + MARGIN > len(batch) or (not is_open and count + 1 == len(offsets)):
                return count
            if not is_open:
                owners[count], count, is_open = category, count + 1, True
            at = offsets[count] = copy(batch, at, arena, to_int(page[_START]), to_int(page[_END]))
            rows[count - 1] += page[_ROWS]
            first_pages[category] = page[_NEXT]
    return count


def write_blocks(texts: Strings, descriptors: Ints) -> None:
    """Append each text to its file, unless that is -1. In Python, each of these short calls would wait for the GIL."""
    written, done = np.zeros(1, np.int64), 0
    while (done := _write_blocks(*texts, descriptors, done, written)) < len(descriptors):
        rest = texts.data.data[texts.offsets[done] + written[0] : texts.offsets[done + 1]]
        while rest:  # this raises the error, unless the write was only interrupted
            rest = rest[os.write(descriptors[done], rest) :]
        done += 1


@compiled
def _write_blocks(data: Bytes, offsets: Ints, descriptors: Ints, first: int, written: Ints) -> int:
    for block in range(first, len(descriptors)):
        if descriptors[block] >= 0:
            size = offsets[block + 1] - offsets[block]
            written[0] = max(write(descriptors[block], data, offsets[block], size), 0)
            if written[0] < size:
                return block
    return len(descriptors)


@compiled
def create_files(paths: Bytes, offsets: Ints, has_new_folders: int, first: int, descriptors: Ints) -> int:
    """Make each path's folder, and open as many of the files as `descriptors` holds. Returns the first that fails.

    A path ends in NUL.
    """
    for file in range(first, len(offsets) - 1):
        start, slash = to_int(offsets[file]), to_int(offsets[file + 1]) - 1
        if has_new_folders:
            while slash > start and paths[slash] != _SLASH:
                slash -= 1
            paths[slash] = 0
            has_failed = make_folder(paths, start)
            paths[slash] = _SLASH
            if has_failed:
                return file
        if file < len(descriptors):
            descriptors[file] = create_file(paths, start)
            if descriptors[file] < 0:
                return file
    return len(offsets) - 1


@compiled
def read_blocks(descriptor: int, extents: Ints, data: Bytes, offsets: Ints) -> int:
    """Read each offset and size in `extents` to its place in `data`. Returns how many were read whole."""
    for block in range(len(extents)):
        if read_at(descriptor, data, offsets[block], extents[block, 1], extents[block, 0]) < extents[block, 1]:
            return block
    return len(extents)


def add_to_totals(texts: Strings, rows: Ints, owners: Ints, totals: Ints) -> None:
    """Add each text to its owner's line of `totals`: the rows, the bytes and their CRC-32."""
    _add_to_totals(*texts, rows, owners, totals, _crc32_address())


@cache
def _crc32_address() -> int:
    """ISA-L's function is several times as fast as a portable loop, and python-isal's module holds it."""
    return ctypes.cast(ctypes.CDLL(isal_zlib.__file__).crc32_gzip_refl, ctypes.c_void_p).value or 0


@compiled
def _add_to_totals(data: Bytes, offsets: Ints, rows: Ints, owners: Ints, totals: Ints, crc32: int) -> None:
    for block in range(len(owners)):
        total, size = totals[owners[block]], offsets[block + 1] - offsets[block]
        total[0] += rows[block]
        total[1] += size
        total[2] = call_crc32(crc32, total[2], data, offsets[block], size)


@compiled
def join_totals(later: Ints, owners: Ints, totals: Ints) -> None:
    """Add to `totals` those of the text that follows, as if both had been read in one go."""
    for index in range(len(owners)):
        total = totals[owners[index]]
        crc, size, power = total[2], later[index, 1], _CRC_ONE >> 8
        while size and crc:  # multiply by x to the power of the later bits
            crc = _multiply(crc, power) if size & 1 else crc
            size, power = size >> 1, _multiply(power, power)
        total[0] += later[index, 0]
        total[1] += later[index, 1]
        total[2] = crc ^ later[index, 2]


@inlined
def _multiply(first: int, second: int) -> int:
    """Two polynomials, modulo that of CRC-32."""
    product = 0
    for bit in range(32):
        product ^= second & -(first >> 31 - bit & 1)
        second = second >> 1 ^ _CRC_POLYNOMIAL & -(second & 1)
    return product
