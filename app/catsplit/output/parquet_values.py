"""From a split's rows to Arrow columns. Both engines use this code, so they accept and refuse the same values.

Values are decoded and checked as they are read. On their way to a file they travel as packed rows: each value's size in
four bytes, or -1 for a null, and then its text. An LF ends the row.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catsplit.core.errors import InputError
from catsplit.core.text import counted, quoted
from catsplit.formats import Format
from catsplit.formats.json_lines import JsonLines
from catsplit.kernel.compiler import compiled, inlined
from catsplit.kernel.memory import LF, WIDTH, Bytes, Ints, allocate, copy, load_word, padded, to_int, unsigned
from catsplit.kernel.rows import GOOD, Rows, Syntax
from catsplit.kernel.strings import Spans, Strings
from catsplit.kernel.utf8 import find_bad_text
from catsplit.output.manifest import ParquetColumn

TYPES = {
    "string": pa.string(),
    "int32": pa.int32(),
    "int64": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}
_DECIMAL = re.compile(r"decimal\(([0-9]+),([0-9]+)\)")
_MOST_DIGITS = 38
_FORMS = {
    "date": " (2026-01-04)",
    "timestamp": " (2026-01-04 09:30:00, with no zone)",
    "timestamptz": " (2026-01-04T09:30:00Z, with a zone)",
}
_SIZE_BYTES, _NULL = 4, -1
_LARGEST_PACK = 2**31 - 4 * WIDTH


def arrow_type(name: str) -> pa.DataType | None:
    if (match := _DECIMAL.fullmatch(name)) and max(int(match[2]), 1) <= int(match[1]) <= _MOST_DIGITS:
        return pa.decimal128(int(match[1]), int(match[2]))
    return TYPES.get(name)


def schema_of(columns: Sequence[ParquetColumn]) -> pa.Schema:
    return pa.schema([(column.name, arrow_type(column.type)) for column in columns])


def pack(format: Format, rows: Rows, columns: Sequence[ParquetColumn]) -> Rows:
    """Each GOOD row as one field that holds its packed values. A value that does not fit its column is an error."""
    found = format.values(rows, [column.field for column in columns])
    firsts, lasts = np.stack([spans.starts for spans, _ in found]), np.stack([spans.ends for spans, _ in found])
    spelled = lasts - firsts
    if (size := int(spelled.sum(dtype=np.int64)) + len(rows) * (_SIZE_BYTES * len(columns) + 1)) > _LARGEST_PACK:
        raise InputError("The selected values of a row are too long for Parquet. Lower --max-line-size.")
    # Only JSON's escapes can make a value that is not UTF-8 from a text that is.
    is_json, data = isinstance(format, JsonLines), rows.data
    is_utf8 = not (is_json or find_bad_text(Spans(data, rows.starts[:1], rows.starts[-1:]))[0])
    if format.decoding:
        data, offsets = Spans(data, firsts.ravel(), lasts.ravel()).copy(format.decoding)
        firsts, lasts = offsets[:-1].reshape(firsts.shape), offsets[1:].reshape(firsts.shape)
    for index, column in enumerate(columns):
        if column.type != "string" or not is_utf8:
            _check(Spans(data, firsts[index], lasts[index]).copy(), column, rows)
    are_null = (spelled == 0) & is_json  # a value that JSON has is never spelled as nothing
    packed, starts = allocate(size), np.empty(len(rows) + 1, np.int32)
    _pack(data, firsts, lasts, are_null.view(np.uint8), rows.status, packed, starts)
    ends, fields = starts[1:] - 1, np.arange(len(rows) + 1, dtype=np.int32)
    return Rows(packed, Syntax(), starts, ends, rows.status, rows.flags, ends, fields)


def packed_row_ends(block: memoryview, columns: int) -> Ints:
    return _measure(padded(block), len(block), columns)[0]


def unpack(packed: bytes | memoryview | Strings, columns: Sequence[ParquetColumn]) -> pa.RecordBatch:
    """From whole packed rows. `Strings` are read in place."""
    data, size = (packed.data, len(packed.text)) if isinstance(packed, Strings) else (padded(packed), len(packed))
    ends, sizes = _measure(data, size, len(columns))
    bases = np.cumsum([0, *(sizes + WIDTH)])  # a wide copy must not reach the next column
    values, offsets = allocate(int(bases[-1])), np.empty((len(columns), len(ends) + 1), np.int32)
    are_set = np.empty((len(columns), len(ends)), np.uint8)
    _unpack(data, values, bases, offsets, are_set)
    arrays = []
    for index, column in enumerate(columns):
        validity = None if are_set[index].all() else pa.py_buffer(np.packbits(are_set[index], bitorder="little"))
        buffers = [validity, pa.py_buffer(offsets[index]), pa.py_buffer(values[bases[index] :][: sizes[index]])]
        arrays.append(_typed(pa.Array.from_buffers(pa.string(), len(ends), buffers), column.type))
    return pa.RecordBatch.from_arrays(arrays, [column.name for column in columns])


def check_not_ragged(rows: Rows, fields: int) -> None:
    if len(found := np.flatnonzero((rows.field_counts != fields) & (rows.status == GOOD))):
        count = counted(int(rows.field_counts[found[0]]), "field")
        raise InputError(
            f"Parquet has fixed columns, but the row {_shown(rows.spans, found[0], 80)} has {count}, not {fields}.\n"
            f"Choose the columns with --select, or pass --fields {fields} to reject such rows."
        )


def _fits(texts: pa.Array, kind: str) -> bool:
    try:
        texts.validate(full=True)
        _typed(texts, kind)
    except pa.ArrowInvalid:
        return False
    return True


def _check(values: Strings, column: ParquetColumn, rows: Rows) -> None:
    if _fits(texts := values.to_arrow("string"), column.type):
        return
    first, end = 0, len(texts)
    while end - first > 1:
        middle = (first + end) // 2
        first, end = (middle, end) if _fits(texts[first:middle], column.type) else (first, middle)
    value, row = _shown(values.spans, first, 60), _shown(rows.spans, first, 80)
    what = f"In the row {row}, column {quoted(column.name)} has {value}"
    if not _fits(texts[first:end], "string"):
        raise InputError(f"{what}, which is not UTF-8.\nName the input's charset with --encoding.")
    raise InputError(
        f"{what}, which is not of type {column.type}{_FORMS.get(column.type, '')}.\nMend it, or change --types."
    )


def _shown(spans: Spans, index: int, width: int) -> str:
    return quoted(bytes(spans.data[spans.starts[index] : spans.ends[index]]), width)


def _typed(texts: pa.Array, name: str) -> pa.Array:
    """Spaces around a value do not count. One that is empty, or MySQL's and Hive's \\N, is null."""
    if name == "string":
        return texts
    kind: pa.DataType = arrow_type(name)
    texts = pc.ascii_trim_whitespace(texts)
    texts = pc.if_else(pc.is_in(texts, pa.array(["", "\\N"])), pa.scalar(None, pa.string()), texts)
    if pa.types.is_integer(kind) and not pc.all(pc.ascii_is_decimal(texts)).as_py():
        # Arrow takes no plus sign, and would read 0xFFFFFFFF as -1.
        _require(pc.match_substring_regex(texts, r"^[-+]?[0-9]+$"))
        texts = pc.ascii_ltrim(texts, "+")
    if pa.types.is_decimal(kind):  # Arrow overflows unnoticed on more digits, or on an exponent
        whole, fraction = kind.precision - kind.scale, kind.scale
        _require(pc.match_substring_regex(texts, rf"^[-+]?0*[0-9]{{0,{whole}}}(\.[0-9]{{0,{fraction}}}0*)?$"))
        texts = pc.replace_substring_regex(texts, r"(\.[0-9]+?)0+$", r"\1")
    values = texts.cast(kind)
    if pa.types.is_floating(kind):  # or a number that is too large would become infinite
        _require(pc.match_substring(texts.filter(pc.is_inf(values)), "inf", ignore_case=True))
    return values


def _require(conditions: pa.Array) -> None:
    if pc.all(conditions).as_py() is False:
        raise pa.ArrowInvalid


def _measure(data: Bytes, size: int, columns: int) -> tuple[Ints, Ints]:
    """Where each row ends, and the bytes of each column."""
    ends, sizes = np.empty(size // (_SIZE_BYTES * columns + 1), np.int32), np.zeros(columns, np.int64)
    return ends[: _find_rows(data, size, ends, sizes)], sizes


@compiled
def _pack(data: Bytes, firsts: Ints, lasts: Ints, are_null: Bytes, status: Bytes, packed: Bytes, starts: Ints) -> None:
    at = starts[0] = 0
    for row in range(len(status)):
        if status[row] == GOOD:
            for column in range(len(firsts)):
                start, end = to_int(firsts[column, row]), to_int(lasts[column, row])
                size = _NULL if are_null[column, row] else end - start
                for byte in range(_SIZE_BYTES):
                    packed[unsigned(at + byte)] = size >> 8 * byte & 0xFF
                at = copy(packed, at + _SIZE_BYTES, data, start, end)
            packed[unsigned(at)] = LF
            at += 1
        starts[row + 1] = at


@compiled
def _find_rows(data: Bytes, size: int, ends: Ints, sizes: Ints) -> int:
    at = row = 0
    while at < size:
        for column in range(len(sizes)):
            length = max(_size_at(data, at), 0)
            sizes[column] += length
            at += _SIZE_BYTES + length
        at = ends[row] = at + 1
        row += 1
    return row


@compiled
def _unpack(data: Bytes, values: Bytes, bases: Ints, offsets: Ints, are_set: Bytes) -> None:
    at = 0
    for column in range(len(offsets)):
        offsets[column, 0] = 0
    for row in range(are_set.shape[1]):
        for column in range(len(offsets)):
            size, start = _size_at(data, at), at + _SIZE_BYTES
            at = start + max(size, 0)
            copy(values, to_int(bases[column] + offsets[column, row]), data, start, at)
            offsets[column, row + 1], are_set[column, row] = offsets[column, row] + at - start, size != _NULL
        at += 1


@inlined
def _size_at(data: Bytes, at: int) -> int:
    return load_word(data, at) << 32 >> 32
