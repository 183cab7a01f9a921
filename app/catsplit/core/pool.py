"""Merging the small blocks of many chunks into few large ones, which are cheap to shuffle and to write."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from catsplit.core.arrays import (
    Ints,
    as_views,
    contents_of,
    encode,
    gather,
    offsets_of,
    stable_order,
    sums,
    take,
)
from catsplit.core.blocks import BLOCK_SIZE, Blocks, join_runs
from catsplit.core.tally import KeyTotals

_BATCH_SIZE = 2 << 20  # stays in the cache until it is written
_BLOCK_OVERHEAD = 104  # bytes of bookkeeping while a block is sorted


class SortedBlocks:
    """Blocks ordered by key and then by input position. Their bytes move only when they are asked for."""

    def __init__(self, held: list[Blocks]) -> None:
        self.keys, codes = encode(pa.concat_arrays([blocks.keys for blocks in held]))
        self._views = pa.concat_arrays([as_views(blocks.data) for blocks in held])
        self._order = stable_order(codes, len(self.keys))
        self._counts = np.bincount(codes, minlength=len(self.keys))
        self._firsts = np.cumsum(self._counts) - self._counts  # each key's, in `_order`
        self._rows = np.concatenate([blocks.rows for blocks in held])
        self._key_rows = sums(codes, len(self.keys), self._rows)
        self._sizes = np.concatenate([np.diff(offsets_of(blocks.data)) for blocks in held])
        self.key_sizes = sums(codes, len(self.keys), self._sizes)

    def totals(self, chosen: Ints) -> KeyTotals:
        """`chosen` holds indices into `keys`."""
        return KeyTotals(take(self.keys, chosen), self._key_rows[chosen], self.key_sizes[chosen])

    def merged(self, chosen: Ints, block_size: int = BLOCK_SIZE) -> Iterator[Blocks]:
        counts = self._counts[chosen]
        codes = np.repeat(chosen, counts)
        indices = self._order.take(
            np.arange(len(codes)) + np.repeat(self._firsts[chosen] - np.cumsum(counts) + counts, counts)
        )
        ends = np.cumsum(self._sizes.take(indices))
        cuts = np.searchsorted(ends, np.arange(0, self.key_sizes[chosen].sum(), _BATCH_SIZE))
        for start, end in pairwise(sorted({*cuts.tolist(), len(indices)})):
            batch = indices[start:end]
            joined, rows = gather(self._views, batch), self._rows.take(batch)
            yield join_runs(self.keys, codes[start:end], contents_of(joined), offsets_of(joined), rows, block_size)

    def deal(self, chosen: Ints, hands: int, key_cost: int) -> list[Ints]:
        """The chosen keys in shares that are about as much work to write."""
        costs = np.cumsum(self.key_sizes[chosen] + key_cost)
        cuts = np.searchsorted(costs, np.linspace(0, costs.max(initial=0), hands + 1)[1:-1]) + 1
        return [share for share in np.split(chosen, cuts) if len(share)]


class Pool:
    """Blocks in input order, held until there are enough to merge."""

    def __init__(self) -> None:
        self._held: list[Blocks] = []
        self.size = 0

    def add(self, arrived: Iterable[Blocks]) -> None:
        for blocks in arrived:
            self._held.append(blocks)
            self.size += (
                len(contents_of(blocks.data)) + len(contents_of(blocks.keys)) + _BLOCK_OVERHEAD * len(blocks.keys)
            )

    def drain(self) -> SortedBlocks:
        held, self._held, self.size = self._held, [], 0
        return SortedBlocks(held)
