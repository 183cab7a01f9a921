"""Left-to-right matching, done on all candidates at once."""

import numpy as np

from catsplit.core.arrays import Bytes, Ints, Mask
from catsplit.core.bits import covered, unpack

LF, CR, QUOTE = b'\n\r"'


def holds(data: Bytes, positions: Ints, pattern: bytes) -> Mask:
    """Whether `pattern` stands at each position. Past either end is the other end's byte, never part of a pattern."""
    found: Mask = data.take(positions, mode="wrap") == pattern[0]
    for offset, byte in enumerate(pattern[1:], 1):
        found &= data.take(positions + offset, mode="wrap") == byte
    return found


def before_cr(data: Bytes, newlines: Ints) -> Ints:
    """Where each line's text ends: at its CRLF or LF."""
    return newlines - holds(data, newlines - 1, b"\r")


def reached(starts: Ints, ends: Ints) -> Mask:
    """The matches that a reader meets if it goes on from the end of each one that it takes."""
    overlapping = np.flatnonzero(starts[1:] < ends[:-1])
    following = np.searchsorted(starts, ends[overlapping])
    jumps = np.searchsorted(overlapping, following).tolist()
    taken, index = [], 0
    while index < len(jumps):
        taken.append(index)
        index = jumps[index]
    return unpack(~covered(len(starts), overlapping[taken] + 1, following[taken]), len(starts))
