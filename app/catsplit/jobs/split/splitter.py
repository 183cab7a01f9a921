"""From chunks to blocks by category, on any engine: parse, filter and group."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from catsplit.core.errors import InputError
from catsplit.formats import Format
from catsplit.formats.keys import Key, KeyEncoder
from catsplit.input.reader import Chunk
from catsplit.kernel.blocks import BATCH_SIZE, Blocks, Partitioner
from catsplit.kernel.memory import Ints, grown
from catsplit.kernel.rows import EMPTY_KEY, GOOD, NOT_UTF8, SKIPPED, TOO_SHORT
from catsplit.kernel.strings import Strings
from catsplit.output.columns import KeptColumns
from catsplit.output.manifest import Keys

DEFAULT_MAX_CATEGORIES = 200_000
SMALLEST_SEGMENT = 16 << 20
SIZE_PER_CATEGORY = 16 << 10  # each costs a segment one write, which takes as long as copying half of this
REJECTED = 0  # the category under which rejects travel; it has no keys

_MOST_SPELLINGS = 1 << 20  # beyond the categories: those of rows that are skipped or rejected


@dataclass(frozen=True)
class SplitRules:
    """Where each row goes, and what is kept of it."""

    format: Format
    keys: tuple[Key, ...]
    columns: KeptColumns
    empty_key: str | None = None
    only: frozenset[str] | None = None
    max_categories: int = DEFAULT_MAX_CATEGORIES

    def check_categories(self, count: int) -> None:
        if count > self.max_categories:
            raise InputError(
                f"The key has more than {self.max_categories:,} distinct values, and each would get a file.\n"
                "Check --key with --dry-run, or raise --max-categories."
            )


class Categories:
    """Numbers the categories, for any number of threads."""

    def __init__(self, rules: SplitRules) -> None:
        self.keys: list[Keys] = [()]  # by number
        self._rules, self._lock = rules, threading.Lock()
        self._numbers: dict[tuple[bytes, ...], int] = {}

    @property
    def worthwhile_size(self) -> int:
        """Of the rows to gather before they are handed on. Less would give small blocks, and more miss the cache."""
        return max(len(self.keys) * SIZE_PER_CATEGORY, SMALLEST_SEGMENT)

    def numbers_of(self, values: list[tuple[bytes, ...]]) -> list[int]:
        """For rows that belong in no category, their status, negated."""
        with self._lock:
            numbers = [self._numbers.get(each) or self._add(each) for each in values]
            self._rules.check_categories(len(self.keys) - 2)  # a header's empty key may have a number and no rows
        return numbers

    def _add(self, values: tuple[bytes, ...]) -> int:
        rules = self._rules
        if rules.empty_key and not all(values):
            values = tuple(value or rules.empty_key.encode() for value in values)
        try:
            keys = tuple(map(bytes.decode, values))
        except UnicodeDecodeError:
            return -NOT_UTF8
        if rules.only is not None and keys[0] not in rules.only:
            return -SKIPPED
        if not all(keys):
            return -EMPTY_KEY
        if (number := self._numbers.setdefault(values, len(self.keys))) == len(self.keys):
            self.keys.append(keys)
        return number


class Splitter:
    """Holds the rows of one thread or task until they are taken."""

    def __init__(self, rules: SplitRules, categories: Categories, partitioner: Partitioner) -> None:
        self._rules, self._categories, self._runs = (
            rules,
            categories,
            np.array(rules.columns.runs, np.int32).reshape(-1, 2),
        )
        self._partitioner = partitioner
        self._rejects: list[bytes] = []
        self._rejects_size = 0
        self._numbers: Ints = np.zeros(0, np.int32)  # by spelling
        self._forget_spellings()

    @property
    def size(self) -> int:
        return self._partitioner.size + self._rejects_size

    def add(self, chunk: Chunk) -> None:
        rows = chunk.rows
        if self._rules.columns.least_fields:
            rows.reject(rows.field_counts < self._rules.columns.least_fields, TOO_SHORT)
        if self._spellings > self._rules.max_categories + _MOST_SPELLINGS:
            self._forget_spellings()
        codes, new_values = self._encoder.encode(rows)
        if new_values:
            self._numbers = grown(self._numbers, self._spellings + len(new_values))
            self._numbers[self._spellings :][: len(new_values)] = self._categories.numbers_of(new_values)
            self._spellings += len(new_values)
        numbers = self._numbers.take(codes, mode="wrap")
        if numbers.min() < 0:
            faulty = np.flatnonzero((numbers < 0) & (rows.status == GOOD))
            rows.status[faulty] = -numbers[faulty]
        self._partitioner.add(rows, numbers, len(self._categories.keys), self._runs)
        if rejects := chunk.rejects():
            self._rejects.append(rejects.to_bytes())
            self._rejects_size += len(self._rejects[-1])

    def categories(self) -> Ints:
        """Those that have rows, by number."""
        held = self._partitioner.categories()
        return np.insert(held, 0, REJECTED) if self._rejects else held

    def take(self, categories: Ints, block_size: int = BATCH_SIZE) -> Iterator[Blocks]:
        """Each batch lasts until the next is taken. A block of rejects holds `Rejects.to_bytes()`."""
        if len(categories) and categories[0] == REJECTED:
            for record in self._rejects:
                yield Blocks(categories[:1], np.zeros(1, np.int32), Strings.of([record]))
            categories = categories[1:]
        yield from self._partitioner.take(categories, block_size)

    def clear(self) -> None:
        self._partitioner.clear()
        self._rejects, self._rejects_size = [], 0

    def _forget_spellings(self) -> None:
        self._encoder, self._spellings = KeyEncoder(self._rules.format, self._rules.keys), 0
