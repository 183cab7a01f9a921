"""The first lines of a source as rows of fields, for guessing and checking its dialect."""

import re
from collections import Counter
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from catsplit.core.arrays import binary_array
from catsplit.core.bits import unpack
from catsplit.core.keys import SPACES, unquote
from catsplit.core.parse import blank_row
from catsplit.core.scan import scan
from catsplit.input.chunks import whole_rows
from catsplit.input.head import Head
from catsplit.input.plan import Reading


class Row(NamedTuple):
    offset: int
    fields: list[bytes]  # as the input spells them


def sample_rows(head: Head, delimiter: bytes, quoting: bool, reading: Reading) -> list[Row]:
    """The rows that are not blank."""
    is_blank = re.compile(blank_row(delimiter, quoting)).fullmatch
    if quoting and b'"' in head.text:
        rows = _quoted_rows(head, replace(reading, csv_delimiter=delimiter), delimiter)
        return [row for row in rows if not is_blank(delimiter.join(row.fields))]
    lines = head.text.split(b"\n")
    offsets = accumulate((len(line) + 1 for line in lines), initial=0)
    texts = (line.removesuffix(b"\r") for line in lines)
    return [Row(at, text.split(delimiter)) for at, text in zip(offsets, texts, strict=False) if not is_blank(text)]


def values(fields: list[bytes]) -> list[str]:
    """What fields say, less their quotes and spaces."""
    if any(field.startswith(b'"') for field in fields):
        fields = unquote(binary_array(fields)).to_pylist()
    return [field.decode(errors="surrogateescape").strip(SPACES) for field in fields]


def columns_named(wanted: str, names: list[str]) -> list[int]:
    """Letter case counts only where it tells two columns apart."""
    alike = [index for index, name in enumerate(names) if name.casefold() == wanted.casefold()]
    return [index for index in alike if names[index] == wanted] or alike


def usual_count(rows: list[Row]) -> tuple[int, float]:
    """The commonest field count above one, and the share of rows that have it."""
    counts = Counter(len(row.fields) for row in rows if len(row.fields) > 1)
    fields, times = counts.most_common(1)[0] if counts else (1, 0)
    return fields, times / max(len(rows), 1)


def with_count(rows: list[Row], fields: int) -> list[Row]:
    return [row for row in rows if len(row.fields) == fields]


def _quoted_rows(head: Head, reading: Reading, delimiter: bytes) -> list[Row]:
    end, quotes = whole_rows(head.text, reading, head.is_all)
    if not end:
        end, quotes = whole_rows(head.text, reading, final=True)
    rows, _ = scan(np.frombuffer(head.text, np.uint8, end), delimiter, quotes)
    marks, sampled = np.flatnonzero(unpack(rows.delimiters)).tolist(), []
    columns = (rows.starts, rows.ends, rows.first_delimiters, rows.field_counts)
    for start, row_end, first, count in zip(*(column.tolist() for column in columns), strict=True):
        inner = marks[first : first + count - 1]
        bounds = zip([start, *(mark + len(delimiter) for mark in inner)], [*inner, row_end], strict=True)
        sampled.append(Row(start, [head.text[left:right] for left, right in bounds]))
    return sampled
