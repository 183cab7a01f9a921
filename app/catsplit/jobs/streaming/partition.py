"""The reducer that each key goes to."""

import numpy as np
import pyarrow as pa

from catsplit.core.arrays import Ints, contents_of, offsets_of


def reducer_of(keys: pa.BinaryArray, reducers: int) -> Ints:
    """Hadoop's own choice: from 1, multiply by 31 and add each byte, signed, in 32 bits."""
    if reducers == 1:
        return np.zeros(len(keys), np.int64)
    offsets = offsets_of(keys) - offsets_of(keys)[0]
    sizes = np.diff(offsets)
    powers = np.cumprod(np.r_[1, np.full(sizes.max(), 31)], dtype=np.uint32)
    exponents = np.repeat(offsets[1:] - 1, sizes) - np.arange(offsets[-1], dtype=np.int32)
    terms = np.zeros(offsets[-1] + 1, np.uint32)
    terms[1:] = powers.take(exponents) * np.frombuffer(contents_of(keys), np.int8).astype(np.uint32)
    hashes = np.diff(np.cumsum(terms, dtype=np.uint32).take(offsets)) + powers.take(sizes)
    return (hashes & 0x7FFFFFFF).astype(np.int64) % reducers
