"""What a run of consecutive rows adds to each category."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from catsplit.kernel.blocks import join_totals
from catsplit.kernel.memory import Ints, grown
from catsplit.output.manifest import Keys


class Total(NamedTuple):
    rows: int = 0
    size: int = 0
    crc32: int = 0


class CategoryTotals:
    def __init__(self, categories: Sequence[Keys] = (), lines: Ints | None = None) -> None:
        """`lines` has a `Total` for each of the first categories. Those without rows are left out."""
        lines = np.zeros((0, 3), np.int64) if lines is None else lines
        filled = np.flatnonzero(lines[:, 0])
        self._numbers = {categories[each]: number for number, each in enumerate(filled.tolist())}
        self._lines: Ints = lines[filled]

    def __len__(self) -> int:
        return len(self._numbers)

    def add(self, later: "CategoryTotals") -> None:
        """CRCs add up only in order, so these must be the rows that follow."""
        owners = np.array([self._numbers.setdefault(keys, len(self._numbers)) for keys in later._numbers], np.int32)
        self._lines = grown(self._lines, len(self._numbers))
        join_totals(later._lines, owners, self._lines)

    def clear(self, categories: Iterable[Keys]) -> int:
        """Set these categories' totals to zero, and return how many rows they had."""
        numbers = [self._numbers[keys] for keys in categories if keys in self._numbers]
        rows, self._lines[numbers] = int(self._lines[numbers, 0].sum()), 0
        return rows

    def by_category(self) -> dict[Keys, Total]:
        return {keys: Total(*line) for keys, line in zip(self._numbers, self._lines.tolist(), strict=False) if line[0]}
