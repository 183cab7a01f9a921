"""Checking UTF-8 without decoding it."""

import numpy as np
from numpy.typing import NDArray

from catsplit.kernel.compiler import compiled, inlined
from catsplit.kernel.memory import WIDTH, Bytes, Ints, count_bits, low_bits, mask_below, mask_equal, to_int
from catsplit.kernel.strings import Spans

SEPARATOR = 0xFF  # UTF-8 never uses it


def find_bad_text(texts: Spans, separators: int = 0) -> NDArray[np.bool_]:
    """Which are not UTF-8, apart from exactly so many separators."""
    are_bad = np.empty(len(texts.starts), np.bool_)
    _find_bad_text(*texts, separators, are_bad)
    return are_bad


@compiled
def _find_bad_text(data: Bytes, starts: Ints, ends: Ints, separators: int, are_bad: NDArray[np.bool_]) -> None:
    for index in range(len(starts)):
        end, found, faults, carry = to_int(ends[index]), 0, 0, 0
        for block in range(starts[index], end, WIDTH):
            high = low_bits(end - block) & ~mask_below(data, block, 0x80)
            if high or carry:
                marks = high & mask_equal(data, block, SEPARATOR)
                wrong, carry = _check_block(data, block, high ^ marks, carry)
                found += count_bits(marks)
                faults |= wrong
        are_bad[index] = faults != 0 or carry != 0 or found != separators


@inlined
def _check_block(data: Bytes, block: int, high: int, carry: int) -> tuple[int, int]:
    """The mask of faults among the `high` bytes, and that of the continuation bytes which the next block must have."""
    leads = high & ~mask_below(data, block, 0xC0)
    long_leads, longest_leads = leads & ~mask_below(data, block, 0xE0), leads & ~mask_below(data, block, 0xF0)
    faults = (leads << 1 | long_leads << 2 | longest_leads << 3 | carry) ^ (high & ~leads)
    # The second byte's range rules out overlong forms, surrogates and all above U+10FFFF.
    below_90, below_a0 = mask_below(data, block + 1, 0x90), mask_below(data, block + 1, 0xA0)
    wrong_leads = mask_below(data, block, 0xC2) | ~mask_below(data, block, 0xF5)
    wrong_leads |= mask_equal(data, block, 0xE0) & below_a0 | mask_equal(data, block, 0xED) & ~below_a0
    wrong_leads |= mask_equal(data, block, 0xF0) & below_90 | mask_equal(data, block, 0xF4) & ~below_90
    return faults | wrong_leads & leads, leads >> 63 & 1 | long_leads >> 62 & 3 | longest_leads >> 61 & 7
