"""Finding a table's header, and telling a row of column names from a row of data."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, takewhile
from typing import NamedTuple

from catsplit.formats.keys import KeyOption
from catsplit.formats.sample import Sample, SampledRow

_NULLS = frozenset({"", "null", "\\n", "na", "n/a", "nan", "none", "nil", "-"})
_NUMBER = re.compile(r"[-+($€£¥]? ?\.?\d[\d.,:/ '\u00a0\u202f-]*(?:[eET][-+]?[\d:.]+Z?)? ?[%)€]?")
_YEAR = re.compile(r"(?:19|20)\d\d")
_COLUMN_WORDS = (
    "id|cid|uid|sku|key|label|class|category|cat|group|type|kind|tag|topic|title|name|text|content|sentence|review|"
    "description|comment|source|item|product|brand|shop|user|url|price|amount|value|count|score|date|time|year|"
    "city|country|region|code|status|column|col|field|"
    "类目|类别|分类|品类|类型|标签|标题|名称|名字|编号|编码|序号|商品|产品|来源|价格|内容|文本|品牌|店铺|日期|时间|数量|描述"
)
_COLUMN_NAME = re.compile(rf"(?:(?:{_COLUMN_WORDS})s?[ _.-]?){{1,3}}(?:(?<=[ _])[a-z]|\d{{1,2}})?", re.IGNORECASE)
_ROWS_COMPARED = 200
_NAMES_WITHIN = 100  # rows that are not sparse
_NOTES = 20  # rows that are mostly filled
_ID_NAME = re.compile(r"(?i)(id|sku|no|编号|序号)$")
_CHANCE = 0.04  # below this, a row is too unlike the others to be one of them
_RULE = re.compile(r"[-=+: ]*")


class Header(NamedTuple):
    row: SampledRow
    gap: int | None = None  # the field that it has no name for, if it is one short
    is_doubtful: bool = False  # it may also be the one row of a rare category

    @property
    def fields(self) -> tuple[bytes | None, ...]:
        spellings: list[bytes | None] = [*self.row.spellings]
        return tuple(spellings if self.gap is None else [*spellings[: self.gap], None, *spellings[self.gap :]])

    @property
    def names(self) -> list[str]:
        values = self.row.values
        return values if self.gap is None else [*values[: self.gap], "", *values[self.gap :]]


def find_header(sample: Sample, fields: int, keys: Sequence[KeyOption], is_certain: bool) -> Header | None:
    """`is_certain` if the user says that there is one.

    Titles, notes and group headings may stand above it. Spreadsheets pad those to the table's width with empty fields.
    So it is the first full-width row, the first that is mostly or wholly filled, or a row one field short just above.
    """
    named = next((key for key in keys if key.is_named), None)
    key = 0 if named else next((int(key.field) - 1 for key in keys if 0 < int(key.field) <= fields), 0)
    first = None if named or is_certain else sample.first_row(fields)
    if first and all(first.values) and not (is_rule(first) or _could_be_header(first.values, key)):
        return None  # the one candidate; this spares decoding a sample from each of thousands of files

    full = [row for row in sample.with_count(fields) if not is_rule(row)]
    filled = [row for row in full if 2 * sum(map(bool, row.values)) > fields]
    above = [row for row in takewhile(lambda row: row not in full[:1], sample.rows) if not is_rule(row)]
    short = _short_header(above[-1], full) if above and full else None
    candidates = [*map(Header, (*full[:1], *filled[:1], *_below_notes(full))), *filter(None, [short])]

    if named:
        later = (row for row in filled[1:_NAMES_WITHIN] if _could_be_names(row.values, 0))
        others = map(Header, chain(later, above[:_NAMES_WITHIN]))
        return next((header for header in chain(candidates, others) if named.is_among(header.names)), None)

    for header in candidates:
        is_title = header is short and fields < 3 and not is_certain
        if is_title or not _could_be_header(header.names, key):
            continue
        # Files that were joined with `cat` repeat their header, perhaps in another order.
        names = sorted(header.names)
        below = [row.values for row in full if row.offset > header.row.offset and sorted(row.values) != names]
        if header.names[key] and any(row[key] == header.names[key] for row in below):
            continue
        columns = [pair for pair in zip(header.names, zip(*below, strict=True), strict=False) if pair[0]]
        if not _is_numbering(header.names) and _reads_as_names(header.names, columns, key):
            return header
        if math.prod(_chance_of(*pair) for pair in columns) < _CHANCE:
            return header._replace(is_doubtful=not is_certain)
    if not (is_certain and full):
        return None
    if filled and _could_be_names(filled[0].values, key) and not _recurs(filled[0], full):
        return Header(filled[0])
    if above and (short or len(above[-1].values) > 1) and not _could_be_names(full[0].values, key):
        return short  # the header has another width, and a row of data must not take its place
    return Header(full[0])


def is_rule(row: SampledRow) -> bool:
    """A line of dashes, as database clients print under the header."""
    return all(map(_RULE.fullmatch, row.values)) and any(len(value) > 1 for value in row.values)


def _below_notes(rows: list[SampledRow]) -> list[SampledRow]:
    """The first row that is wholly filled, if the rows above it start like no row below, as notes do."""
    index = next((index for index, row in enumerate(rows[:_NOTES]) if all(row.values)), 0)
    notes = {row.values[0] for row in rows[:index]} - {""}
    return rows[index : index + 1] if index and notes.isdisjoint(row.values[0] for row in rows[index:]) else []


def _short_header(row: SampledRow, below: list[SampledRow]) -> Header | None:
    """The rows below it start with a row name. Or else they end in a delimiter, or in a column with no name."""
    if len(row.values) != len(below[0].values) - 1:
        return None
    first, second = (len({each.values[column] for each in below}) == len(below) for column in (0, 1))  # are distinct
    ends_in_delimiter = sum(not each.values[-1] for each in below) >= 0.9 * len(below)
    has_row_names = first and not ends_in_delimiter and (second or not _ID_NAME.search(row.values[0]))
    return Header(row, 0 if has_row_names else len(row.values))


def _recurs(row: SampledRow, rows: list[SampledRow]) -> bool:
    """Whether one of its values comes again in its column, other than in a copy of the row."""
    others = (other.values for other in rows if other.values != row.values)
    return any(own and own == value for values in others for own, value in zip(row.values, values, strict=True))


def _reads_as_names(names: list[str], columns: list[tuple[str, tuple[str, ...]]], key: int) -> bool:
    """`columns` pairs each name that is not empty with the values below it."""
    if 2 * sum(bool(_COLUMN_NAME.fullmatch(name)) for name in names) >= len(names):
        return True
    if _COLUMN_NAME.fullmatch(names[key]) and any(map(_YEAR.fullmatch, names)):
        return True
    return any(not _YEAR.fullmatch(name) and _holds_numbers(column[:_ROWS_COMPARED]) for name, column in columns)


def _could_be_header(names: list[str], key: int) -> bool:
    return _is_numbering(names) or _could_be_names(names, key)


def _is_numbering(names: list[str]) -> bool:
    """As pandas writes columns that have no names."""
    return names == list(map(str, range(len(names))))


def _could_be_names(names: list[str], key: int) -> bool:
    # A data frame's index has no name, and a spreadsheet may add empty columns.
    named = [name for name in names if name]
    years_are_names = _COLUMN_NAME.fullmatch(names[key])
    return 2 * len(named) >= len(names) and not any(
        name.lower() in _NULLS or (_NUMBER.fullmatch(name) and not (years_are_names and _YEAR.fullmatch(name)))
        for name in named
    )


def _holds_numbers(column: tuple[str, ...]) -> bool:
    filled = [value for value in column if value.lower() not in _NULLS]
    return bool(filled) and all(map(_NUMBER.fullmatch, filled))


def _chance_of(value: str, column: tuple[str, ...]) -> float:
    """That a row of data has this value. A new one is as likely as the share of values that came once (Good-Turing)."""
    counts = Counter(column)
    return math.inf if value in counts else (1 + sum(count == 1 for count in counts.values())) / (1 + len(column))
