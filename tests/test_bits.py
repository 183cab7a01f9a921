"""The bit maps give what plain lists of positions do."""

import numpy as np
import pytest

from catsplit.core.bits import are_set, count_before, covered, next_set, nth_set, pack, sparse_positions, unpack


@pytest.mark.parametrize("density", [0.001, 0.05, 0.5, 1])
@pytest.mark.parametrize("size", [1, 63, 64, 65, 5000])
def test_counting_and_finding(size, density):
    mask = np.random.default_rng(size).random(size) < density
    bits, places, everywhere = pack(mask), np.flatnonzero(mask), np.arange(size)
    before = np.cumsum(mask) - mask
    assert sparse_positions(mask).tolist() == places.tolist()
    assert are_set(bits, everywhere).tolist() == mask.tolist()
    assert count_before(bits, everywhere).tolist() == before.tolist()
    assert nth_set(bits, np.arange(len(places))).tolist() == places.tolist()
    assert np.minimum(next_set(bits, everywhere), size).tolist() == np.append(places, size)[before].tolist()


@pytest.mark.parametrize("ranges", [0, 1, 5, 100, 1024])
def test_covering_ranges_that_may_touch(ranges):
    random, size = np.random.default_rng(ranges), 1024
    edges = np.sort(random.choice(size + 1, ranges + 1, replace=False))
    is_kept = random.random(ranges) < 0.7
    starts, ends, expected = edges[:-1][is_kept], edges[1:][is_kept], np.zeros(size, bool)
    for start, end in zip(starts, ends, strict=True):
        expected[start:end] = True
    assert unpack(covered(size, starts, ends), size).tolist() == expected.tolist()
