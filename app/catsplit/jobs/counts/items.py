"""What a count counts: the words of a text, or the values of some fields."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from catsplit.core.extras import require_extra
from catsplit.formats import Format
from catsplit.formats.keys import Key, find_keys
from catsplit.formats.log import Log
from catsplit.formats.table import Table
from catsplit.jobs.counts.match import Match
from catsplit.kernel.counting import ONCE_EACH, Counts, combine
from catsplit.kernel.dictionary import Dictionary
from catsplit.kernel.memory import SPACE, Ints
from catsplit.kernel.rows import GOOD, SKIPPED, TOO_SHORT, Rows, Syntax, index_text
from catsplit.kernel.strings import Decoding, Spans, Strings
from catsplit.kernel.utf8 import SEPARATOR, find_bad_text
from catsplit.kernel.words import all_words

if TYPE_CHECKING:
    from catsplit.mining.tokenizer import Tokenizer

_MOST_TEXT = 1 << 20  # at a time, so that its words stay in the cache however long a line is
_SPACE = re.compile(rb"\s")


class Found(NamedTuple):
    """The items of a chunk, as it spells them."""

    items: Spans
    rows_of: Callable[[Ints], Ints]  # the row in which each of these items stands
    weights: Ints = ONCE_EACH


class Items(ABC):
    unit: ClassVar[str]  # what the tally counts
    ends_in_word = False

    @property
    def width(self) -> int:
        """The number of values in an item."""
        return 1

    @property
    def needs_python(self) -> bool:
        """Whether most of the work holds the GIL."""
        return False

    @abstractmethod
    def find(self, format: Format, rows: Rows) -> Iterator[Found]:
        """The items in the rows. A row that lacks them is marked as rejected."""

    def find_bad(self, format: Format, spellings: Spans) -> NDArray[np.bool_]:
        """For each spelling, whether it is invalid UTF-8."""
        return find_bad_text(spellings, self.width - 1)

    @abstractmethod
    def respell(self, format: Format, table: Counts) -> Counts:
        """Turn raw spellings into the reported items. Done after counting, it costs once for each distinct one."""


@dataclass(frozen=True)
class Values(Items):
    """One item for each row: a field's value, or the combination of several."""

    unit = "line"

    keys: tuple[Key, ...]
    match: Match | None = None

    @property
    def width(self) -> int:
        return len(self.keys)

    def find(self, format: Format, rows: Rows) -> Iterator[Found]:
        if self.match:
            rows.reject(~self.match(rows.good_spans()), SKIPPED)
        columns = find_values(format, rows, self.keys)
        good = np.flatnonzero(rows.status == GOOD) if rows.status.any() else None
        if good is not None:
            columns = [(spans.take(good), decoding) for spans, decoding in columns]
        items = columns[0][0] if self.width == 1 else combine([s.copy(decoding).spans for s, decoding in columns]).spans
        yield Found(items, np.asarray if good is None else good.take)

    def find_bad(self, format: Format, spellings: Spans) -> NDArray[np.bool_]:
        decoding = self._decoding(format)  # JSON can spell half a surrogate pair
        return super().find_bad(format, spellings.copy(decoding).spans if decoding & Decoding.JSON else spellings)

    def respell(self, format: Format, table: Counts) -> Counts:
        return Counts(table.items.spans.copy(self._decoding(format)), table.counts)

    def _decoding(self, format: Format) -> Decoding:
        """What is left to do to the spellings that `find` gives."""
        if self.width > 1:
            return Decoding.NONE
        return Decoding.TRIM | (format.decoding if self.keys[0].column and self.keys[0].pattern is None else 0)


@dataclass(frozen=True)
class Words(Items):
    unit = "word"
    ends_in_word = True

    key: Key | None = None  # the field that holds the text, if it is not the whole line
    chinese: bool = False
    lower: bool = False
    tokenizer: "Tokenizer | None" = None
    category_width: int = 0  # how many keys stand before each word

    @property
    def width(self) -> int:
        return self.category_width + 1

    @property
    def needs_python(self) -> bool:
        return self.chinese or self.tokenizer is not None

    def find(self, format: Format, rows: Rows) -> Iterator[Found]:
        if self.key or self.tokenizer:
            spans, decoding = find_values(format, rows, [self.key])[0] if self.key else (rows.spans, Decoding.NONE)
            yield self.find_in(spans._replace(ends=np.where(rows.status, spans.starts, spans.ends)).copy(decoding))
            return
        start = 0
        while start < rows.size:
            space = _SPACE.search(rows.text, start + _MOST_TEXT)
            end = space.end() if space else rows.size
            words, start = all_words(Spans(rows.data, np.array([start], np.int32), np.array([end], np.int32))), end
            yield Found(words, partial(_rows_of, rows.starts, words))

    def find_in(self, texts: Strings, category: Sequence[str] = ()) -> Found:
        """The words in `texts`, which has an entry for each row and may be overwritten."""
        if self.tokenizer:
            found = _find_terms(self.tokenizer, texts)
        else:
            words = all_words(texts.spans)
            found = Found(words, partial(_rows_of, texts.offsets, words))
        if not self.category_width:
            return found
        keys = Strings.of([bytes([SEPARATOR]).join(map(str.encode, category))]).spans
        return found._replace(items=combine([keys.take(np.zeros_like(found.items.starts)), found.items]).spans)

    def respell(self, format: Format, table: Counts) -> Counts:
        if self.tokenizer or not (len(table) and (self.chinese or self.lower)):
            return table
        *keys, words = table.columns(self.width)
        distinct = Dictionary(len(table))
        codes, pairs = distinct.encode(words), np.arange(len(table))
        text = b"\n".join([*distinct.values().to_list(), b""]).decode()
        if self.chinese:
            import rjieba

            pieces = list(map(rjieba.cut, text.split()))
            text = "\n".join(chain.from_iterable(pieces)) + "\n"
            # Each pair becomes one for each piece of its word.
            sizes = np.fromiter(map(len, pieces), np.int64)
            pairs, ends = np.repeat(pairs, sizes[codes]), np.cumsum(sizes[codes])
            codes = (np.cumsum(sizes)[codes] - ends)[pairs] + np.arange(len(pairs))
        words = index_text((text.lower() if self.lower else text).encode(), Syntax()).spans.take(codes)
        return Counts(combine([*(key.take(pairs) for key in keys), words]), table.counts[pairs]).summed()


def find_values(format: Format, rows: Rows, keys: Sequence[Key]) -> list[tuple[Spans, Decoding]]:
    """`find_keys`, after which the rows that lack one of the fields are rejected."""
    if isinstance(format, Table) and format.is_ragged:
        rows.reject(rows.field_counts < max(int(key.column) for key in keys), TOO_SHORT)
    columns = find_keys(format, rows, keys)
    if isinstance(format, Log):
        last = max(range(len(keys)), key=lambda index: int(keys[index].column))
        if keys[last].column and (are_short := columns[last][0].starts == columns[last][0].ends).any():
            first, field = format.find_fields(rows, [1, keys[last].column])  # a pattern's result cannot tell
            rows.reject(first.starts == first.ends, SKIPPED)
            rows.reject(are_short & (field.starts == field.ends), TOO_SHORT)
    return columns


def _rows_of(row_starts: Ints, words: Spans, some: Ints) -> Ints:
    return np.searchsorted(row_starts, words.starts[some], "right") - 1


def _find_terms(tokenizer: "Tokenizer", texts: Strings) -> Found:
    """Words that are not UTF-8 are taken out of the texts, and come first among the items, to be rejected."""
    damaged = all_words(texts.spans.take(np.flatnonzero(find_bad_text(texts.spans))))
    bad = damaged.take(np.flatnonzero(find_bad_text(damaged)))
    bad_words, rows = bad.to_list(), np.searchsorted(texts.offsets, bad.starts, "right") - 1
    for start, end in zip(bad.starts.tolist(), bad.ends.tolist(), strict=True):
        texts.data[start:end] = SPACE
    try:
        vocabulary, uses, _ = tokenizer.terms(texts.to_arrow("string"))
    except ModuleNotFoundError:  # only Chinese text needs it
        require_extra("chinese", "rjieba")
        raise
    weights = np.concatenate([np.ones(len(rows), np.int64), np.bincount(uses, minlength=len(vocabulary))])
    return Found(Strings.of([*bad_words, *map(str.encode, vocabulary)]).spans, rows.take, weights)
