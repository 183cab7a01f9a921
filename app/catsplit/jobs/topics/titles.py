"""Reading the titles out of a split's files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from catsplit.core.arrays import binary_array, cut_out, is_utf8, take
from catsplit.core.chunk import Chunk, Position
from catsplit.core.dialect import Dialect
from catsplit.core.errors import UsageError
from catsplit.core.keys import unquote
from catsplit.core.scan import scan
from catsplit.core.text import at_least, counted, quoted
from catsplit.input.plan import Reading
from catsplit.input.sample import columns_named, values
from catsplit.input.streams import check_encoding
from catsplit.output.manifest import Manifest

_ANY_LINE = "512MiB"  # the split has applied the user's limit


class Titles(NamedTuple):
    """What a stretch of one file holds."""

    position: Position
    texts: pa.StringArray  # of the rows that could be read, in order
    rows: int
    undecodable: int


@dataclass(frozen=True)
class TitleReader:
    dialect: Dialect  # of the split's input
    fields: int  # in the split's files
    field: int  # counted from 0
    encoding: str | None

    @classmethod
    def for_split(cls, split: Manifest, field: int | str | None, encoding: str | None) -> "TitleReader":
        dialect, settings = Dialect.from_json(split["dialect"]), split["settings"]
        # A split that was told the encoding wrote UTF-8.
        encoding = None if settings["encoding"] else check_encoding(encoding)
        if encoding and b"title".decode(encoding, "replace") != "title":
            raise UsageError(f"The split's files cannot be {encoding} text. Check --encoding.")
        columns = [index for index in range(dialect.fields) if settings["keep_key"] or index != dialect.key]
        return cls(dialect, len(columns), _find_field(field, dialect, columns, encoding), encoding)

    @property
    def reading(self) -> Reading:
        """Titles are decoded one by one, so that a bad one does not stop the run."""
        size = Reading.parse(_ANY_LINE, None).max_line_size
        return Reading(size, csv_delimiter=self.dialect.delimiter if self.dialect.quoting else None)

    def __call__(self, chunk: Chunk) -> Iterator[Titles]:
        rows, _ = scan(chunk.data, self.dialect.delimiter, chunk.quotes)
        bounds = np.searchsorted(rows.starts, chunk.bounds).tolist()
        for span, first, end in zip(chunk.spans, bounds, bounds[1:], strict=False):
            if self.dialect.header and not (span.position.start or span.position.offset):
                first = min(first + 1, end)
            whole = rows.where(first + np.flatnonzero(rows.field_counts[first:end] == self.fields))
            fields = cut_out(chunk.data, *whole.field(self.field, self.fields))
            texts = self._decode(unquote(fields) if self.dialect.quoting else fields)
            yield Titles(span.position, texts, end - first, len(fields) - len(texts))

    def _decode(self, fields: pa.BinaryArray) -> pa.StringArray:
        if self.encoding:
            recoded = (_as_utf8(field, self.encoding) for field in fields.to_pylist())
            fields = binary_array([text for text in recoded if text is not None])
        elif not (is_text := is_utf8(fields)).all():
            fields = take(fields, np.flatnonzero(is_text))
        return fields.view(pa.string())


def _as_utf8(field: bytes, encoding: str) -> bytes | None:
    try:
        return field.decode(encoding).encode()
    except UnicodeError:
        return None


def _find_field(field: int | str | None, dialect: Dialect, columns: list[int], encoding: str | None) -> int:
    """`columns` are the input's fields that the split's files have."""
    if field is None:
        if not (others := [place for place, column in enumerate(columns) if column != dialect.key]):
            raise UsageError("The split's rows have no field but the key, so there is no text to model.")
        return others[-1]
    if re.fullmatch(r"-?[0-9]+", str(field)):
        if at_least(1, int(field), "--field") > len(columns):
            why = ", as the split dropped the key" * (len(columns) < dialect.fields)
            raise UsageError(f"--field {field} is past the end: the rows have {counted(len(columns), 'field')}{why}.")
        return int(field) - 1
    if not dialect.header:
        raise UsageError(f"--field {quoted(str(field))} is a name, and the split has no header. Give its number.")
    names = values([dialect.header[column].decode(encoding or "utf-8", "replace").encode() for column in columns])
    wanted = str(field).strip()
    if len(matches := columns_named(wanted, names)) != 1:
        raise UsageError(
            f"The split has {'more than one' if matches else 'no'} column {quoted(wanted)}. "
            f"It has {', '.join(quoted(name, 20) for name in names[:20])}.\nGive --field one of them, or a number."
        )
    return matches[0]
