"""Delimited text, with or without CSV's quotes, backslash escapes and a header."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from catsplit.core.errors import InputError
from catsplit.core.text import counted, quoted
from catsplit.formats import Column, Format
from catsplit.kernel.rows import Rows, Syntax
from catsplit.kernel.strings import Decoding, Spans, Strings

CSV_DELIMITERS = (b",", b";")

_DELIMITER_NAMES = {b"\t": "tab", b",": "comma", b";": "semicolon", b"|": "bar"}


@dataclass(frozen=True)
class Table(Format):
    name = "table"

    delimiter: bytes
    quoting: bool = False
    escaping: bool = False
    fields: int = 1
    is_ragged: bool = False  # a row may have any number of fields, and `fields` is the usual one
    header: tuple[bytes | None, ...] = ()  # as the input spells it; None for a field that it leaves out

    def __str__(self) -> str:
        delimiter = _DELIMITER_NAMES.get(self.delimiter) or quoted(self.delimiter)
        fields = "any number of fields" if self.is_ragged else counted(self.fields, "field")
        return f"{delimiter}-separated, {fields}, {'a header' if self.header else 'no header'}, {self.quoting_in_words}"

    @property
    def quoting_in_words(self) -> str:
        return ("CSV quoting" if self.quoting else "quotes are data") + ", backslash escapes" * self.escaping

    @cached_property
    def syntax(self) -> Syntax:
        return Syntax(self.delimiter, self.quoting, self.escaping)

    @cached_property
    def decoding(self) -> Decoding:
        return Decoding(Decoding.QUOTES * self.quoting | Decoding.ESCAPES * self.escaping)

    @property
    def required_fields(self) -> int:
        return 0 if self.is_ragged else self.fields

    @cached_property
    def names(self) -> list[str]:
        return self.decode(Strings.of([name or b"" for name in self.header]).spans) if self.header else []

    def decode(self, fields: Spans) -> list[str]:
        """What fields say, less their quotes and the spaces around them."""
        values = fields.copy(self.decoding | Decoding.TRIM)
        return [value.decode(errors="surrogateescape") for value in values.to_list()]

    def find_column(self, wanted: str, option: str, source: str) -> Column:
        matches = columns_named(wanted, self.names)
        if wanted.isascii() and wanted.isdecimal():
            if int(wanted) <= self.fields or (self.is_ragged and not matches):
                return min(int(wanted), 1 << 30)
            if not matches:
                raise InputError(f"{option} {wanted} is past the end: {source} has {counted(self.fields, 'field')}.")
        if len(matches) > 1:
            raise InputError(f"{source} has more than one column {quoted(wanted)}. Give {option} its number.")
        if not matches:
            raise no_such_column(wanted, self.names, option, source)
        return matches[0] + 1

    def find_fields(self, rows: Rows, columns: Sequence[Column]) -> list[Spans]:
        return [rows.field(int(column) - 1) for column in columns]


def columns_named(wanted: str, names: Sequence[str]) -> list[int]:
    """Letter case counts only where it tells two columns apart."""
    alike = [index for index, name in enumerate(names) if name and name.casefold() == wanted.strip().casefold()]
    return [index for index in alike if names[index] == wanted.strip()] or alike


def no_such_column(wanted: str, first_row: Sequence[str], option: str, source: str) -> InputError:
    if not first_row:
        return InputError(f"{source} has no header, so no column {quoted(wanted)}. Give {option} a number.")
    columns = ", ".join(quoted(name, 20) for name in first_row[:20])
    advice = "Check --encoding" if "\\udc" in columns else f"Give {option} one of them, or a number"
    return InputError(f"{source} has no column {quoted(wanted)}. Its first row has {columns}.\n{advice}.")
