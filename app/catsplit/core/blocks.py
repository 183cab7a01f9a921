"""Blocks: the rows of one category, joined. Rows are handled once, here; every later step moves blocks."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from catsplit.core.arrays import (
    Ints,
    as_views,
    between,
    binary_array,
    contents_of,
    from_offsets,
    gather,
    offsets_of,
    stable_order,
    take,
)
from catsplit.core.dialect import Dialect
from catsplit.core.matching import LF
from catsplit.core.parse import Parsed

# Small enough for the JVM to treat a block as an ordinary object, even on a 1 GB heap.
BLOCK_SIZE = 192 << 10
# No category has the empty key, so rejects travel under it.
REJECTS_KEY = b""


@dataclass(frozen=True)
class Blocks:
    """The blocks of one key stand in input order. Each ends in LF."""

    keys: pa.BinaryArray
    data: pa.BinaryArray
    rows: Ints

    def __iter__(self) -> Iterator[tuple[bytes, memoryview]]:
        return zip(self.keys.to_pylist(), self.texts(), strict=True)

    def texts(self) -> list[memoryview]:
        data = contents_of(self.data)
        return [data[start:end] for start, end in pairwise(offsets_of(self.data).tolist())]


def join_runs(
    keys: pa.BinaryArray, codes: Ints, data: memoryview, offsets: Ints, rows: Ints | None = None, size: int = BLOCK_SIZE
) -> Blocks:
    """Join neighbours that share a key, up to about `size`. Each counts as one row unless `rows` is given."""
    is_cut = np.ones(len(offsets), np.bool_)
    np.not_equal(codes[1:], codes[:-1], out=is_cut[1:-1])
    is_cut[np.searchsorted(offsets, np.arange(0, offsets[-1], size, dtype=offsets.dtype))] = True
    cuts = np.flatnonzero(is_cut)
    counts = np.diff(cuts) if rows is None else np.add.reduceat(rows, cuts[:-1])
    return Blocks(take(keys, codes.take(cuts[:-1])), from_offsets(data, offsets.take(cuts)), counts)


def output_rows(parsed: Parsed, dialect: Dialect, keep_key: bool, order: Ints) -> tuple[memoryview, Ints]:
    """The good rows as they are written, in the given order, and their offsets. This spoils the chunk."""
    rows = parsed.rows
    starts, ends, gap = rows.starts, rows.ends, rows.delimiter_size
    hole: tuple[Ints, ...] = ()
    if not keep_key:
        if dialect.key == dialect.fields - 1:
            ends = parsed.key_starts - gap if dialect.key else starts
        elif dialect.key == 0:
            starts = parsed.key_ends + gap
        else:
            hole = (parsed.key_starts, parsed.key_ends + gap)
    if (ends != rows.newlines).any():
        rows.data[ends] = LF  # over a CR, or over the delimiter before a dropped last field
    stretches = as_views(between(rows.data, starts, *hole, ends + 1))
    joined = gather(stretches, np.column_stack([order * 4, order * 4 + 2]).ravel() if hole else order * 2)
    return contents_of(joined), offsets_of(joined)[:: 2 if hole else 1]


def group_rows(parsed: Parsed, dialect: Dialect, keep_key: bool) -> Blocks:
    order = stable_order(parsed.codes, len(parsed.keys))
    return join_runs(parsed.keys, parsed.codes.take(order), *output_rows(parsed, dialect, keep_key, order))


def reject_block(rejects: pa.RecordBatch) -> Blocks:
    """An Arrow stream, since line numbers are known only when all earlier chunks have been read."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rejects.schema) as stream:
        stream.write_batch(rejects)
    return Blocks(binary_array([REJECTS_KEY]), binary_array([sink.getvalue().to_pybytes() + b"\n"]), np.zeros(1, int))
