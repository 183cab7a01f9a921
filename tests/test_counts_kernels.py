"""The counting kernels against plain Python."""

import re
import sys
from collections import Counter
from functools import reduce
from operator import add

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from catsplit import UsageError
from catsplit.jobs.counts.match import Match
from catsplit.jobs.counts.ranking import Ranking
from catsplit.kernel.counting import Counts, Sum, combine, parse_counts
from catsplit.kernel.strings import Strings
from catsplit.kernel.utf8 import find_bad_text
from catsplit.kernel.words import all_words, nth_words

PIECES = [*"ab \t\n\r\x00\x1b\x1c\x1f\x85\xa0é茶\u3000、\u2003\u200b，", "x" * 70, "y" * 900, " " * 700, "a " * 40]
texts = st.lists(st.sampled_from([piece.encode() for piece in PIECES] + [b"\xe3\x80", b"\xc2", b"\x85"])).map(b"".join)
values = st.text("ab\0\t\n\r\\茶\U00020000\uffee", max_size=3)
numbers = st.sampled_from([0, 1, 1, 2, 9, 10, 255, 256, 10**15])
pairs = st.lists(st.tuples(st.tuples(values, values), numbers))


def split(text):
    return [word.encode(errors="surrogateescape") for word in text.decode(errors="surrogateescape").split()]


def table(listed):
    columns = [Strings.of([item[index].encode() for item, _ in listed]).spans for index in range(2)]
    return Counts(combine(columns), np.array([n for _, n in listed], int))


def listed(*tables):
    joined = Counts.join(tables)
    items = zip(*(map(bytes.decode, column.to_list()) for column in joined.columns(2)), strict=True)
    return list(zip(items, joined.counts.tolist(), strict=True))


def test_every_character_is_a_space_just_if_python_says_so():
    text = "a".join(chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code <= 0xDFFF).encode()
    assert all_words(Strings.of([text]).spans).to_list() == split(text)


@given(st.lists(texts))
def test_words_are_those_of_str_split(some):
    assert all_words(Strings.of(some).spans).to_list() == [word for text in some for word in split(text)]


@given(st.lists(texts), st.integers(1, 4))
def test_nth_word_of_each_line(lines, number):
    expected = [b"".join(split(line)[number - 1 : number]) for line in lines]
    assert nth_words(Strings.of(lines).spans, number, True).to_list() == expected


@pytest.mark.parametrize("offset", [0, 60, 61, 62, 63])
def test_text_is_bad_just_if_python_cannot_decode_it(offset):
    edges = [0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xFF]
    tails = [[], *([a] for a in edges), *([a, b, *c] for a in edges for b in edges for c in ([], [0x80], [0xC0]))]
    items = [b"a" * offset + bytes([lead, *tail]) for lead in range(256) for tail in tails]
    expected = [item.decode(errors="ignore").encode() != item for item in items]
    assert find_bad_text(Strings.of(items).spans).tolist() == expected


@given(st.lists(st.text("0123456789 -x", max_size=20)))
def test_counts_are_digits(some):
    expected = [int(text) if re.fullmatch(r" *\d{1,18} *", text) else -1 for text in some]
    assert parse_counts(Strings.of([text.encode() for text in some]).spans).tolist() == expected


@given(pairs, st.booleans())
def test_lines_escape_all_but_words(some, ends_in_word):
    escapes = str.maketrans({"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"})
    expected = [f"{a.translate(escapes)}\t{b if ends_in_word else b.translate(escapes)}\t{n}\n" for (a, b), n in some]
    assert table(some).lines(ends_in_word).to_list() == [line.encode() for line in expected]


@given(st.lists(pairs, min_size=1), st.integers(1, 5), st.booleans(), st.sampled_from([None, 1, 2]))
def test_shards_add_up_and_rank(batches, count, by_category, top):
    totals, parts = Counter(), {}
    for batch in batches:
        for item, n in batch:
            totals[item] += n
        for shard, part in table(batch).by_hash(count):
            parts.setdefault(shard, []).append(Sum.of(part))
    ranked = sorted(totals.items(), key=lambda pair: (pair[0][:by_category], -pair[1], pair[0]))

    ranking, ranges = Ranking(top, by_category), {}
    for shard in parts.values():
        for number, part in ranking.by_range(table(ranked[1::3]), ranking.candidates(reduce(add, shard).total())):
            ranges.setdefault(number, []).append(part)
    groups = [item[:by_category] for item, _ in ranked]
    expected = [pair for place, pair in enumerate(ranked) if not top or place - groups.index(groups[place]) < top]
    assert listed(*ranking.first(ranking.rank(ranges[number]) for number in sorted(ranges))) == expected


ATOMS = [*"aé茶.^$|", r"\d", r"\W", r"\s", r"\b", r"\Z", r"[^\d_]", r"[\Sa]", r"[^\Wa]", "[a-é]", "(?i:É)", r"(?a:\w)"]
patterns = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.tuples(
        st.lists(inner, min_size=1, max_size=3), st.sampled_from(["", "*", "+?", "{,2}", "{2}"])
    ).map(lambda drawn: f"({''.join(drawn[0])}){drawn[1]}"),
    max_leaves=5,
)


@given(patterns, st.lists(st.text("aAé茶٣7_ \x1c\u3000-", min_size=1, max_size=4), min_size=8))
def test_match_finds_what_python_finds(pattern, lines):
    assume(r"\b" not in pattern or pattern.count("(") < 2)
    try:
        match = Match(pattern)
    except UsageError:
        assume(False)
    found = match(Strings.of([line.encode() for line in lines]).spans)
    assert found.tolist() == [bool(re.search(pattern, line)) for line in lines]
