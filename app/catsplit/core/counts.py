"""Tables of (item, count) pairs: adding them up, dealing them out and ranking them, with no Python per item."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catsplit.core.arrays import (
    NO_INTS,
    Ints,
    binary_array,
    contents_of,
    encode,
    offsets_of,
    stable_order,
    sums,
    take,
    to_arrow,
    to_mask,
    to_numpy,
)
from catsplit.core.order import byte_order

_BYTE_HASHES = (np.arange(1, 257, dtype=np.uint64) ** 5 * 2_654_435_761 % 4_294_967_291).astype(np.uint32)


@dataclass(frozen=True)
class Counts:
    items: pa.BinaryArray
    counts: Ints

    @classmethod
    def join(cls, tables: Sequence["Counts"]) -> "Counts":
        if len(tables) == 1:
            return tables[0]
        items = pa.concat_arrays([binary_array([]), *(table.items for table in tables)])
        return cls(items, np.concatenate([NO_INTS, *(table.counts for table in tables)]))

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def size(self) -> int:
        return self.items.nbytes + self.counts.nbytes

    def take(self, indices: Ints) -> "Counts":
        return Counts(take(self.items, indices), self.counts.take(indices))

    def summed(self) -> "Counts":
        """One pair for each item."""
        items, codes = encode(self.items)
        return Counts(items, sums(codes, len(items), self.counts))

    def ranked(self) -> "Counts":
        """Highest count first, and then by code point."""
        order = byte_order(self.items)  # UTF-8 sorts as its code points do
        return self.take(order.take(np.argsort(-self.counts.take(order), kind="stable")))

    def top(self, limit: int | None) -> "Counts":
        """The pairs that rank first, in any order."""
        if limit is None or limit >= len(self):
            return self
        pairs = pa.RecordBatch.from_arrays([to_arrow(self.counts), self.items], ["count", "item"])
        chosen = pc.select_k_unstable(pairs, limit, [("count", "descending"), ("item", "ascending")])
        return self.take(to_numpy(chosen).view(np.int64))

    def by_hash(self, shards: int) -> Iterator[tuple[int, "Counts"]]:
        """An item goes to the same shard from every process."""
        offsets, data = offsets_of(self.items), np.frombuffer(contents_of(self.items), np.uint8)
        running = np.zeros(len(data) + 1, np.uint32)
        np.cumsum(_BYTE_HASHES.take(data, mode="wrap"), out=running[1:])
        yield from self._deal((np.diff(running.take(offsets - offsets[0])) >> 8) % shards, shards)

    def by_rank(self, borders: "Counts") -> Iterator[tuple[int, "Counts"]]:
        """Range n holds the pairs that rank at or after n of the ranked `borders`: a binary search by all at once."""
        ranges = np.zeros(len(self), np.int64)
        for power in reversed(range(len(borders).bit_length())):
            tried = np.minimum(ranges + (1 << power), len(borders))
            border = borders.take(tried - 1)
            is_later = (self.counts == border.counts) & to_mask(pc.greater_equal(self.items, border.items))
            ranges = np.where(is_later | (self.counts < border.counts), tried, ranges)
        yield from self._deal(ranges, len(borders) + 1)

    def _deal(self, codes: Ints, hands: int) -> Iterator[tuple[int, "Counts"]]:
        """Each is a copy, since pickling a slice would send the whole table."""
        shares = np.split(stable_order(codes, hands), np.cumsum(np.bincount(codes))[:-1])
        return ((number, self.take(share)) for number, share in enumerate(shares) if len(share))


@dataclass(frozen=True)
class Sum:
    """Tables that are added up only when they outweigh the first, so that time and memory stay linear."""

    tables: tuple[Counts, ...] = ()
    size: int = 0

    @classmethod
    def of(cls, table: Counts) -> "Sum":
        return cls((table,), table.size)

    def __add__(self, other: "Sum") -> "Sum":
        both = Sum(self.tables + other.tables, self.size + other.size)
        return Sum.of(both.total()) if both.size > 4 * both.tables[0].size or len(both.tables) > 256 else both

    def total(self) -> Counts:
        return Counts.join(self.tables).summed()
