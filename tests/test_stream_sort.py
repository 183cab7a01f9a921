"""The shuffle of `stream`, against Python's stable sort."""

import random
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catsplit.core.arrays import binary_array
from catsplit.core.order import byte_order
from catsplit.jobs.streaming import merge, sort

fields = st.lists(st.sampled_from([b"a", b"b", b"\0", b"\x08", b" ", b"\xff", b"abcdefg"]), max_size=4).map(b"".join)
lines = st.lists(fields, min_size=1, max_size=3).map(b"\t".join)


def hadoop_reducer(key, reducers):
    number = 1
    for byte in key:
        number = 31 * number + (byte - 256 if byte > 127 else byte)
    return (number & 0x7FFFFFFF) % reducers


@given(
    st.lists(st.lists(lines, min_size=1, max_size=30), min_size=1, max_size=9),
    st.integers(1, 3),
    st.sampled_from([1, 16, 1000]),
    st.sampled_from([2, 3, 100]),
)
def test_reducers_get_their_keys_sorted_with_values_in_order(tmp_path_factory, runs, reducers, batch_size, fan_in):
    with (
        patch.object(sort, "BATCH_SIZE", batch_size),
        patch.multiple(merge, BATCH_SIZE=batch_size, FAN_IN=fan_in),
        merge.Spool(tmp_path_factory.getbasetemp()) as spool,
    ):
        batches = [
            merge.Batch(reducer, (run, 0), number, batch)
            for run, text in enumerate(runs)
            for reducer, share in sort.sort_lines(np.frombuffer(b"\n".join(text) + b"\n", np.uint8), reducers)
            for number, batch in enumerate(share.batches())
        ]
        random.Random(1).shuffle(batches)
        for batch in batches:
            spool.add(batch)
        pairs = sorted((line.partition(b"\t")[::2] for run in runs for line in run), key=lambda pair: pair[0])
        for reducer in range(reducers):
            expected = (b"%s\t%s\n" % pair for pair in pairs if hadoop_reducer(pair[0], reducers) == reducer)
            assert b"".join(spool.lines(reducer)) == b"".join(expected)


@pytest.mark.parametrize("prefix", [b"", b"https://example.org/"])
def test_many_keys_sort_bytewise_and_stably(prefix):
    draw = random.Random(2)
    keys = [prefix + bytes(draw.choices(b"\0ab\xff", k=draw.randrange(20))) for _ in range(20_000)]
    assert byte_order(binary_array(keys)).tolist() == sorted(range(len(keys)), key=keys.__getitem__)


def test_a_hot_key_is_merged_a_little_at_a_time(tmp_path):
    data = np.frombuffer(b"key\tvalue\n" * 200_000, np.uint8)
    with merge.Spool(tmp_path) as spool:
        for run in range(4):
            ((_, share),) = sort.sort_lines(data, 1)
            for number, batch in enumerate(share.batches()):
                spool.add(merge.Batch(0, (0, run), number, batch))
        sizes = [len(piece) for piece in spool.lines(0)]
    assert sum(sizes) == 4 * len(data)
    assert max(sizes) < 4 * sort.BATCH_SIZE
