"""Sorting a chunk of a mapper's output into a run for each reducer.

Only the distinct keys are compared. The lines of a key stay in order and become one block, and later steps move blocks.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from catsplit.core.arrays import (
    Bytes,
    Ints,
    as_views,
    between,
    contents_of,
    cut_out,
    encode,
    from_offsets,
    gather,
    offsets_of,
    stable_order,
    take,
)
from catsplit.core.matching import LF
from catsplit.core.order import byte_order
from catsplit.jobs.streaming.partition import reducer_of

BATCH_SIZE = 128 << 10  # a merge holds two batches of each run
_TAB = ord("\t")  # the byte before LF


class Sorted(NamedTuple):
    """Blocks of lines, and the key of each. A key with many lines has several blocks."""

    keys: pa.BinaryArray
    blocks: pa.BinaryArray

    def cut(self, start: int, end: int | None = None) -> "Sorted":
        return Sorted(self.keys[start:end], self.blocks[start:end])

    def batches(self) -> Iterator[bytes]:
        numbers = offsets_of(self.blocks)[:-1] // BATCH_SIZE
        for start, end in pairwise([*np.flatnonzero(np.diff(numbers, prepend=-1)), len(numbers)]):
            batch = self.cut(start, end)
            offsets = (offsets_of(column) - offsets_of(column)[0] for column in batch)
            count = len(batch.keys).to_bytes(4)
            yield b"".join([count, *(each.tobytes() for each in offsets), *map(contents_of, batch)])

    @classmethod
    def from_batch(cls, batch: bytes) -> "Sorted":
        count = int.from_bytes(batch[:4]) + 1
        key_offsets, block_offsets = np.frombuffer(batch, np.int32, 2 * count, 4).reshape(2, count)
        data = memoryview(batch)[4 + 8 * count :]
        return cls(from_offsets(data, key_offsets), from_offsets(data[key_offsets[-1] :], block_offsets))


def sort_lines(data: Bytes, reducers: int) -> Iterator[tuple[int, Sorted]]:
    """Each reducer's share of the lines. As in Hadoop, a line with no tab is all key, and gets one."""
    data, starts, key_ends = _find_keys(data)
    keys, codes = encode(cut_out(data, starts, key_ends))

    key_order, homes = byte_order(keys), reducer_of(keys, reducers)
    key_order = key_order.take(stable_order(homes.take(key_order), reducers))
    ranks = np.empty(len(keys), np.int32)
    ranks[key_order] = np.arange(len(keys), dtype=np.int32)
    lines = gather(as_views(between(data, starts)), stable_order(ranks.take(codes), len(keys)))

    offsets, counts = offsets_of(lines), np.bincount(codes).take(key_order)
    opens_key = np.zeros(len(offsets), np.bool_)
    opens_key[np.cumsum(counts) - counts] = True
    opens_block = opens_key.copy()
    opens_block[np.searchsorted(offsets, np.r_[0 : offsets[-1] : BATCH_SIZE, offsets[-1]].astype(np.int32))] = True
    bounds = np.flatnonzero(opens_block)
    block_keys = key_order.take(np.cumsum(opens_key.take(bounds[:-1])) - 1)
    everything = Sorted(take(keys, block_keys), from_offsets(lines.buffers()[2], offsets.take(bounds)))
    cuts = np.searchsorted(homes.take(block_keys), np.arange(reducers + 1))
    for reducer in np.flatnonzero(np.diff(cuts)).tolist():
        yield reducer, everything.cut(cuts[reducer], cuts[reducer + 1])


def _find_keys(data: Bytes) -> tuple[Bytes, Ints, Ints]:
    """The lines with a tab in each, and where each one's key starts and ends."""
    marks = np.flatnonzero(data - np.uint8(_TAB) <= LF - _TAB)
    last_marks = np.flatnonzero(data.take(marks) == LF)
    newlines, key_ends = marks.take(last_marks), marks.take(np.append(0, last_marks[:-1] + 1))
    if (is_bare := key_ends == newlines).any():
        data, added = np.insert(data, newlines[is_bare], _TAB), np.cumsum(is_bare)
        newlines, key_ends = newlines + added, key_ends + added - is_bare
    return data, np.append(0, newlines[:-1] + 1), key_ends
