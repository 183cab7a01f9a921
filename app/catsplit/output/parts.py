"""Which file each block goes to: a header at the top of each, and a cap on its size."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from catsplit.core.arrays import Ints
from catsplit.core.blocks import REJECTS_KEY
from catsplit.core.dialect import Dialect
from catsplit.core.quotes import NO_QUOTES, find_quotes
from catsplit.core.scan import scan


class StagedPart(NamedTuple):
    path: str  # within the staging folder
    size: int


# By token.
Staged = dict[str, StagedPart]


def header_line(dialect: Dialect, keep_key: bool) -> bytes:
    names = [name for index, name in enumerate(dialect.header) if keep_key or index != dialect.key]
    return dialect.delimiter.join(names) + b"\n" if dialect.header else b""


class Parts:
    """Takes each key's blocks in order. Different keys may come from different threads."""

    def __init__(self, dialect: Dialect, keep_key: bool, max_size: int | None) -> None:
        self.header = header_line(dialect, keep_key)
        self.max_size = max_size
        self._dialect = dialect
        self._last: dict[bytes, tuple[int, int]] = {}  # each key's latest part, and the bytes of rows in it

    def place(self, key: bytes, block: memoryview) -> Iterator[tuple[int, bytes | memoryview]]:
        """The data to append, and to which part, under a cap. Without one, the writer adds the header."""
        if key == REJECTS_KEY or not self.max_size:
            yield 0, block
            return
        part, filled = self._last.get(key, (0, 0))
        start, row_ends = 0, None
        while start < len(block):
            end = len(block)
            if (limit := start + self.max_size - len(self.header) - filled) < end:
                row_ends = self._row_ends(block) if row_ends is None else row_ends
                done, fitting = np.searchsorted(row_ends, [start, limit], "right")
                if fitting <= done and filled:
                    part, filled = part + 1, 0
                    continue
                end = int(row_ends[max(fitting - 1, done)])  # a row above the cap gets a part to itself
            if self.header and not filled:
                yield part, self.header
            yield part, block[start:end]
            filled, start = filled + end - start, end
        self._last[key] = part, filled

    def _row_ends(self, block: memoryview) -> Ints:
        data, delimiter = np.frombuffer(block, np.uint8), self._dialect.delimiter
        quotes = find_quotes(data, delimiter, len(data))[0] if self._dialect.quoting else NO_QUOTES
        return scan(data, delimiter, quotes)[0].newlines + 1
