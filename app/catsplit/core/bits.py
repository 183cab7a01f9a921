"""A bit for each byte of a text, so that one step of NumPy looks at 8 or 64 bytes."""

import numpy as np
from numpy.typing import NDArray

from catsplit.core.arrays import Bytes, Ints, Mask

Words = NDArray[np.uint64]

_HOPS = 8  # beyond these, a search of all set bits is the quicker way
_ONE, _LOW_BITS, _HIGH_BITS = np.array([1, 0x0101010101010101, 0x8080808080808080], np.uint64)
# For each value of a byte, the places of its set bits.
_PLACES = np.argsort(np.unpackbits(~np.arange(256, dtype=np.uint8), bitorder="little").reshape(256, 8), stable=True)


def pack(mask: Mask) -> Words:
    """Bits past the mask's end are clear, and there is at least one."""
    bits = np.zeros(len(mask) // 64 + 1, np.uint64)
    packed = np.packbits(mask, bitorder="little")
    bits.view(np.uint8)[: len(packed)] = packed
    return bits


def unpack(bits: Words | Bytes, size: int | None = None) -> Mask:
    return np.unpackbits(bits.view(np.uint8), count=size, bitorder="little").view(np.bool_)


def covered(size: int, starts: Ints, ends: Ints) -> Words:
    """The bits of ranges that are not empty and do not overlap.

    Taken as one long number, a range is 2**end - 2**start. An integer borrows from the next while a range is open.
    """
    opened, closed = np.zeros((2, size // 64 + 1), np.uint64)
    for edges, positions in ((opened, starts), (closed, ends)):
        np.add.at(edges, positions >> 6, _ONE << (positions & 63).view(np.uint64))
    is_open = np.cumsum(np.bitwise_count(opened) - np.bitwise_count(closed), dtype=np.uint8)
    closed -= opened
    closed[1:] -= is_open[:-1]
    return closed


def are_set(bits: Words, positions: Ints) -> Mask:
    return (_from(bits, positions) & _ONE).astype(np.bool_)


def count_before(bits: Words, positions: Ints) -> Ints:
    through_word = np.cumsum(np.bitwise_count(bits), dtype=np.int32)
    return through_word.take(positions >> 6, mode="clip") - np.bitwise_count(_from(bits, positions))


def nth_set(bits: Words, numbers: Ints) -> Ints:
    """The position of each set bit that has so many before it: first its integer, then its byte, then its place."""
    through_word = np.cumsum(counts := np.bitwise_count(bits), dtype=np.int32)
    words = np.searchsorted(through_word, numbers, "right")
    chosen = bits.take(words, mode="clip")
    ranks = (numbers - (through_word - counts).take(words, mode="clip")).astype(np.uint64)
    through_byte = np.bitwise_count(chosen.view(np.uint8)).view(np.uint64) * _LOW_BITS
    # A byte keeps its high bit if its count is at most the rank.
    shifts = np.bitwise_count(((ranks * _LOW_BITS | _HIGH_BITS) - through_byte) & _HIGH_BITS) << 3
    ranks -= through_byte << 8 >> shifts & 255
    return (words << 6) + shifts + _PLACES.take(((chosen >> shifts & 255) << 3 | ranks).view(np.int64), mode="clip")


def after_runs(bits: Words) -> Words:
    """The clear bits that follow a set one, or stand first."""
    before = bits << _ONE
    before[1:] |= bits[:-1] >> np.uint64(63)
    before[0] |= _ONE
    return before & ~bits


def next_set(bits: Words, positions: Ints) -> Ints:
    """The first set bit at or after each position. If there is none, a position past all bits."""
    found, pending = _hop(bits, positions)
    for _ in range(_HOPS):
        if not len(pending):
            return found
        found[pending], again = _hop(bits, (found[pending] - 64 | 63) + 1)
        pending = pending[again]
    everywhere = np.append(np.flatnonzero(unpack(bits)), 64 * len(bits))
    found[pending] = everywhere.take(np.searchsorted(everywhere, found[pending] - 64), mode="clip")
    return found


def sparse_positions(mask: Mask) -> Ints:
    """`np.flatnonzero`, at several times its speed for such things as line ends."""
    packed = np.packbits(mask, bitorder="little")
    groups = np.flatnonzero(packed != 0)
    bits = packed.take(groups)
    below = bits - np.uint8(1)
    if (bits & below).any():  # two in one group of eight
        inner = np.flatnonzero(unpack(bits))
        return groups.take(inner >> 3) << 3 | inner & 7
    groups <<= 3
    groups += np.bitwise_count(below)
    return groups


def _hop(bits: Words, positions: Ints) -> tuple[Ints, Ints]:
    """Look as far as the end of each position's integer. Those that find nothing move on by 64, and are listed."""
    ahead = _from(bits, positions)
    distances = np.bitwise_count(~ahead & (ahead - _ONE))
    missed = np.flatnonzero(distances == 64)
    return positions + distances, missed[positions[missed] < 64 * (len(bits) - 1)]


def _from(bits: Words, positions: Ints) -> Words:
    """What is left of each position's integer, with that position as the lowest bit."""
    return bits.take(positions >> 6, mode="clip") >> (positions & 63).view(np.uint64)
