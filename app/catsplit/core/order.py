"""Sorting many strings."""

from os.path import commonprefix

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catsplit.core.arrays import NO_INTS, Ints, contents_of, offsets_of, take, to_numpy

_FIRST_BYTES = np.array([2**64 - 2 ** (64 - 8 * count) for count in range(9)], np.uint64)


def byte_order(keys: pa.BinaryArray) -> Ints:
    """Bytewise and stable. Numbers sort several times as fast as strings, which only have to settle their ties."""
    if not len(keys):
        return NO_INTS
    leads = _leads(keys)
    order = np.argsort(leads)
    is_repeat = np.diff(leads.take(order)) == 0
    places = np.flatnonzero(np.append(is_repeat, False) | np.append(False, is_repeat))
    tied = np.sort(order.take(places))
    order[places] = tied.take(to_numpy(pc.sort_indices(take(keys, tied))).view(np.int64))
    return order


def _leads(keys: pa.BinaryArray) -> Ints:
    """The first eight bytes of each key after what all have in common, as a number."""
    shared = len(commonprefix(list(pc.min_max(keys).as_py().values())))  # noqa: RUF071
    offsets, data = offsets_of(keys) - offsets_of(keys)[0], b"".join([contents_of(keys), bytes(8)])
    at_every_byte = np.ndarray(len(data) - 7, ">u8", data, strides=1)
    return at_every_byte[offsets[:-1] + shared] & _FIRST_BYTES.take(np.diff(offsets) - shared, mode="clip")
