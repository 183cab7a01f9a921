"""Working out a table's dialect from its first lines and the user's options."""

import re
from dataclasses import dataclass

from catsplit.core.dialect import Dialect
from catsplit.core.errors import InputError, UsageError
from catsplit.core.text import at_least, counted, quoted
from catsplit.input.head import Head
from catsplit.input.header import first_full_row, reads_as_header
from catsplit.input.plan import Reading
from catsplit.input.sample import Row, columns_named, sample_rows, usual_count, values, with_count

CSV_DELIMITERS = (b",", b";")
HEADER_WITHIN = 100  # rows
_CATALOGUE_FIELDS = 4
_CSV_QUOTED = re.compile(rb'(?m)(?:^|(?<=[,;]))"[^"]*+(?:""[^"]*+)*+"(?=[,;]|\r?$)')


@dataclass(frozen=True)
class Hints:
    """What the user has said; None is left to the sample."""

    delimiter: bytes | None = None
    quoting: bool | None = None
    header: bool | None = None
    fields: int | None = None
    key: int | str | None = None
    key_option: str = "--key"

    @classmethod
    def parse(
        cls,
        delimiter: str | None,
        quoting: bool | None,
        header: bool | None,
        fields: int | None,
        key: int | str | None,
        key_option: str = "--key",
    ) -> "Hints":
        if re.fullmatch(r"-?[0-9]+", str(key)):
            key = at_least(1, int(str(key)), key_option)
        elif key is not None and header is False:
            raise UsageError(f"{key_option} {quoted(str(key))} is a name, which needs a header. Drop --no-header.")
        if fields is not None:
            at_least(1, fields, "--fields")
        return cls(None if delimiter is None else parse_delimiter(delimiter), quoting, header, fields, key, key_option)


def parse_delimiter(text: str) -> bytes:
    """Shells make control characters hard to type, so `tab`, `\\t`, `\\x01` and `\\001` are understood."""
    if re.fullmatch(r"(\\t|\\x[0-7][0-9a-fA-F]|\\[01][0-7]{2})+", text):
        text = text.encode().decode("unicode_escape")
    if not text or re.search('[\r\n"\ud800-\udfff]', text):
        raise UsageError("--delimiter must be text with no line break or quote in it.")
    return b"\t" if text.lower() == "tab" else text.encode()


def sniff(head: Head, hints: Hints, reading: Reading, name: str) -> Dialect:
    delimiter = hints.delimiter or guess_delimiter(head, hints, reading, name)
    if delimiter is None:
        if hints.fields != 1:
            raise InputError(f"No tab, comma, semicolon or bar splits the lines of {name}. Pass --delimiter.")
        delimiter = b"\t"

    def read_with(quoting: bool) -> tuple[Dialect, list[Row]]:
        rows = sample_rows(head, delimiter, quoting, reading)
        return _shape(rows, delimiter, quoting, hints, name), rows

    if hints.quoting is not None or delimiter in CSV_DELIMITERS:
        return read_with(hints.quoting is not False)[0]
    try:
        dialect, rows = read_with(True)
        if keys_are_quoted(rows, dialect):
            return dialect
    except InputError:
        pass  # stray quotes can hide the table's shape
    return read_with(False)[0]


def guess_delimiter(head: Head, hints: Hints, reading: Reading, name: str) -> bytes | None:
    def rows_by(delimiter: bytes) -> list[Row]:
        return sample_rows(head, delimiter, delimiter in CSV_DELIMITERS and hints.quoting is not False, reading)

    unquoted = _CSV_QUOTED.sub(b"", head.text) if b'"' in head.text and hints.quoting is not False else head.text
    samples = {b"\t": rows_by(b"\t")} if b"\t" in unquoted else {}
    if samples and 2 * sum(len(row.fields) > 1 for row in samples[b"\t"]) > len(samples[b"\t"]):
        return b"\t"
    samples |= {delimiter: rows_by(delimiter) for delimiter in (b",", b";", b"|") if delimiter in unquoted}
    evenness = {delimiter: usual_count(rows)[1] for delimiter, rows in samples.items()}
    best = max(evenness.values(), default=0)
    tied = [delimiter for delimiter in samples if evenness[delimiter] == best >= 1 / 3]
    if len(tied) > 1 and b"\t" not in tied:
        tied = _break_tie(tied, samples, head, hints)
        if len(tied) > 1:
            raise InputError(f"Both {' and '.join(map(quoted, tied[:2]))} split {name} evenly. Pass --delimiter.")
    return tied[0] if tied else None


def keys_are_quoted(rows: list[Row], dialect: Dialect) -> bool:
    keys = [row.fields[dialect.key] for row in with_count(rows, dialect.fields) if tuple(row.fields) != dialect.header]
    keys = [key for key in keys if key]
    return bool(keys) and all(len(key) > 1 and key.startswith(b'"') and key.endswith(b'"') for key in keys)


def _break_tie(tied: list[bytes], samples: dict[bytes, list[Row]], head: Head, hints: Hints) -> list[bytes]:
    if fitting := [delimiter for delimiter in tied if usual_count(samples[delimiter])[0] == hints.fields]:
        return fitting
    only_decimal_commas = not re.search(rb"(?<!\d),|,(?!\d)", head.text)
    return [delimiter for delimiter in tied if delimiter != b"," or not only_decimal_commas]


def _shape(rows: list[Row], delimiter: bytes, quoting: bool, hints: Hints, name: str) -> Dialect:
    usual, share = usual_count(rows)
    if isinstance(hints.key, str):
        header: Row | None
        header, key = _find_named_key(rows, hints, hints.fields or usual, name)
    else:
        header, key = first_full_row(rows, hints.fields or usual), (hints.key or 1) - 1
        if header and not hints.header:
            is_header = hints.header is None and key < len(header.fields) and reads_as_header(header, rows, key)
            header = header if is_header else None
    if hints.header and not header:
        raise InputError(f"No row at the top of {name} can be its header. Check --delimiter and --fields.")

    fields = hints.fields or (len(header.fields) if header else usual if share >= 0.8 else None)
    if not fields and 3 * len(with_count(rows, _CATALOGUE_FIELDS)) >= len(rows):
        fields = _CATALOGUE_FIELDS
    if not fields:
        raise InputError(
            f"The rows of {name} do not agree on their number of fields when split at {quoted(delimiter)}. "
            "Pass --fields N, or the right --delimiter."
        )
    if key >= fields:
        raise InputError(f"{hints.key_option} {key + 1} is past the end: {name} has {counted(fields, 'field')}.")
    return Dialect(delimiter, quoting, fields, key, tuple(header.fields) if header else ())


def _find_named_key(rows: list[Row], hints: Hints, fields: int, name: str) -> tuple[Row, int]:
    wanted = str(hints.key).strip()
    top = rows[:HEADER_WITHIN]
    for row in with_count(top, fields) + ([] if hints.fields else top):
        matches = columns_named(wanted, values(row.fields))
        if len(matches) > 1:
            raise InputError(f"{name} has more than one column {quoted(wanted)}. Give {hints.key_option} its number.")
        if matches:
            return row, matches[0]
    first = first_full_row(rows, fields)
    columns = ", ".join(quoted(value, 20) for value in values(first.fields)[:20]) if first else "nothing"
    advice = "Check --encoding" if "\\udc" in columns else f"Give {hints.key_option} one of them, or a number"
    raise InputError(f"{name} has no column {quoted(wanted)}. Its first row has {columns}.\n{advice}.")
