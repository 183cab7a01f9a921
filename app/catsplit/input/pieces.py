"""Dividing the sources into pieces that can be read on their own."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from catsplit.core.errors import UsageError
from catsplit.core.text import parse_size
from catsplit.formats import Format
from catsplit.formats.log import LINES
from catsplit.input.sources import Source
from catsplit.input.streams import DECOMPRESSORS, check_encoding, is_plain_file
from catsplit.kernel.rows import Syntax, index_text

Item = TypeVar("Item")
ReadAt = Callable[[int, int], bytes]  # takes a size and an offset

DEFAULT_MAX_LINE_SIZE = "16MiB"
CHUNK_SIZE = 2 << 20  # stays in the cache through all the steps of a job, each of which waits for the GIL

_LARGEST_LINE = 512 << 20  # offsets within a chunk have 31 bits
_TYPICAL_COMPRESSION = 4
ROW_START_WINDOW = 64 << 10
# In these an LF byte is never part of another character, and no state lasts from one line to the next.
_DIVISIBLE_ENCODING = re.compile(r"ascii|utf-8|gb.*|big5.*|shift_jis.*|euc_.*|iso8859-.*|cp(9\d\d|125\d)|koi8.*|mac.*")


@dataclass(frozen=True)
class Reading:
    """All that a task needs to turn a piece into rows."""

    max_line_size: int
    encoding: str | None = None
    chunk_size: int = CHUNK_SIZE
    format: Format = LINES
    headers: tuple[bytes, ...] = ()  # lines to skip: the header in each spelling, and a rule under it
    rivals: tuple[Syntax, ...] = ()  # what the user's options leave open, which the run tries where rows are rejected
    is_checksummed: bool = False
    stores_values: bool = False  # so quotes and escapes matter also where they break no row

    @classmethod
    def parse(cls, max_line_size: int | str, encoding: str | None) -> "Reading":
        if (size := parse_size(max_line_size, "--max-line-size")) > _LARGEST_LINE:
            raise UsageError("--max-line-size goes up to 512MiB.")
        return cls(size, check_encoding(encoding), CHUNK_SIZE)

    def by_range(self, source: Source) -> bool:
        """Whether reading can start in the middle."""
        is_divisible = not self.encoding or _DIVISIBLE_ENCODING.fullmatch(self.encoding)
        return bool(is_divisible) and is_plain_file(source, None) and not (source.skip or source.is_indivisible)


class Piece(NamedTuple):
    """The rows of a source that start in a byte range; or with no `end` all of it, as one stream."""

    source: Source
    start: int
    end: int | None

    @property
    def size(self) -> int:
        return text_size(self.source) if self.end is None else self.end - self.start


def text_size(source: Source) -> int:
    """An estimate."""
    return (source.size or 0) * (_TYPICAL_COMPRESSION if source.suffix in DECOMPRESSORS else 1)


def first_range_size(source: Source) -> int:
    """The least that the first range may hold: what stands above the header, which decoding may have halved."""
    return 2 * source.above_header + 4 * bool(source.above_header)


def cut(source: Source, reading: Reading, size: Callable[[], int]) -> Iterator[Piece]:
    if not reading.by_range(source):
        yield Piece(source, 0, None)
        return
    start, end = 0, first_range_size(source)
    while start < (source.size or 0):
        end = min(max(end, start + size()), source.size or 0)
        yield Piece(source, start, end)
        start = end


def divide(sources: Iterable[Source], reading: Reading, size: int) -> Iterator[list[Piece]]:
    """Runs of about `size` bytes, in input order: large files are cut and small ones go together."""
    pieces = (piece for source in sources for piece in cut(source, reading, lambda: size))
    return pack(pieces, lambda piece: piece.size, size)


def pack(items: Iterable[Item], size_of: Callable[[Item], int], size: int) -> Iterator[list[Item]]:
    batch: list[Item] = []
    filled = 0
    for item in items:
        added = size_of(item)
        if batch and filled + added > size:
            yield batch
            batch, filled = [], 0
        batch.append(item)
        filled += added
    if batch:
        yield batch


def line_start(read_at: ReadAt, offset: int, limit: int) -> int:
    """The first line start at or after `offset`. Past `limit` bytes, a line is about to be refused anyway."""
    at, size = offset - 1, 512
    while offset and at - offset <= limit and (text := read_at(size, at)):
        if (found := text.find(b"\n")) >= 0:
            return at + found + 1
        at, size = at + len(text), min(8 * size, CHUNK_SIZE)
    return at if offset else 0


def row_start(read_at: ReadAt, offset: int, reading: Reading) -> int:
    """The first row start at or after `offset`. Where rows hold line breaks, this is a guess.

    Parsing that starts inside a quoted field falls into step after a few rows, so it starts well before `offset`.
    The reader of the range before checks the guess.
    """
    line, syntax = line_start(read_at, offset, reading.max_line_size), reading.format.syntax
    if not (line and syntax.is_multiline):
        return line
    start = max(line - ROW_START_WINDOW, 0)
    text = read_at(line - start + ROW_START_WINDOW, start)
    first = text.find(b"\n") + 1 if start else 0
    rows = index_text(text[first : text.rfind(b"\n") + 1], syntax, is_final=False, longest=reading.max_line_size)
    starts = rows.starts.astype(np.int64) + start + first
    return int(starts[np.searchsorted(starts, line)]) if starts[-1] >= line else line
