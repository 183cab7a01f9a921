"""Surveying sources as one input: they must share a format, and tables a header."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from catsplit.core.errors import InputError
from catsplit.core.text import quoted
from catsplit.formats import Format
from catsplit.formats.detect import NoTable, detect, detect_lines
from catsplit.formats.header import find_header, is_rule
from catsplit.formats.hints import Hints
from catsplit.formats.json_lines import JsonLines
from catsplit.formats.keys import Key
from catsplit.formats.sample import Excerpt, Sample
from catsplit.formats.table import CSV_DELIMITERS, Table
from catsplit.input.head import SHORT_HEAD, read_head
from catsplit.input.pieces import Reading
from catsplit.input.sources import Locate, Source, map_sources
from catsplit.input.streams import is_plain_file, reading_errors
from catsplit.kernel.rows import Syntax

_HEAD_SIZE, _EXCERPT_SIZE = 64 << 10, 16 << 10
_EXCERPT_PLACES = (1 / 3, 2 / 3, 1)
_LONGEST_PREAMBLE = 16 << 20


@dataclass(frozen=True)
class Survey:
    reading: Reading
    keys: tuple[Key, ...]
    first: tuple[Source, Excerpt] | None  # the first source that has rows, and its start
    has_format: bool  # false if no source has a row, and none was known
    is_header_guessed: bool = False

    @property
    def format(self) -> Format:
        return self.reading.format

    def __str__(self) -> str:
        if not self.has_format:
            return "no rows"
        keys = " and ".join(key.describe(self.format) for key in self.keys)
        return f"{self.format}; by {keys}" if keys else str(self.format)

    def check_keys(self, categories: Sequence[tuple[str, ...]], reading: Reading) -> None:
        """The keys of a whole run may contradict a guess. `reading` is the one that found them."""
        table = reading.format
        for level, key in enumerate(self.keys if isinstance(table, Table) else ()):
            values = {keys[level] for keys in categories} if key.whole_field else set()
            if self.is_header_guessed and (name := key.header_name(table)) in values:
                raise InputError(
                    f"The first row was taken for a header, but {quoted(name)} is also a category.\n"
                    "Look for another header among the rows. Else pass --no-header if that row is data, or --header."
                )
            if any(rival.quoting > table.syntax.quoting for rival in reading.rivals):
                for value in sorted(value for value in values if value[0] == '"' == value[-1]):
                    if (inside := value[1:-1]) in values:
                        raise InputError(
                            f"The key {quoted(value)} also comes without its quotes.\n"
                            "Pass --quoting if they are one category, or --no-quoting if they are two."
                        )
                    if '""' in inside and '"' not in inside.replace('""', ""):
                        raise InputError(
                            f"The key {quoted(value)} is quoted as spreadsheets do it.\n"
                            "Pass --quoting to read it so, or --no-quoting if its quotes are data."
                        )


def survey(
    sources: list[Source],
    locate: Locate,
    reading: Reading,
    hints: Hints,
    known: Format | None = None,
    is_fixed: bool = True,
) -> Survey:
    """Find the sources' format and keys, and note in each source where its header stands.

    `known` is the format of an earlier run. Unless it `is_fixed`, its quotes and escapes are detected afresh.
    """

    def heads(source: Source, size: int = _HEAD_SIZE) -> Iterator[Excerpt]:
        """Ever longer ones, since a preamble may be long."""
        while True:
            yield (head := read_head(source, locate(source.path)[0], reading, size))
            if head.is_last or size >= _LONGEST_PREAMBLE:
                return
            size *= 16

    first = next(((s, head) for s in sources if (head := next(heads(s))).text.strip(b" \t\r\n,;|")), None)
    format, origin = known, "the existing output" if known or not first else first[0].name
    if first and not known:
        format, head = _detect(first[0], heads(first[0]), reading, hints)
        first = first[0], head
    elif first and isinstance(known, Table) and not is_fixed:
        shape = replace(hints, delimiter=known.delimiter, fields=known.fields, header=False, keys=())
        syntax = _detect(first[0], [first[1]], reading, shape)[0].syntax
        format = replace(known, quoting=syntax.quoting, escaping=syntax.escaping)
    if not format:
        return Survey(reading, (), None, has_format=False)

    def header_lines(source: Source) -> list[bytes]:
        """The header as this source spells it. A source that does not fit is refused."""
        if first and source is first[0] and not known:
            return _locate_header(source, first[1], format)
        for head in heads(source, SHORT_HEAD):
            if (lines := _locate_header(source, head, format)) or not (
                misfit := _misfit(source, head, format, hints, known)
            ):
                return lines
            if len(head.text) >= _HEAD_SIZE and _shows_rows(head, format):  # a short head may be unlucky
                break
        raise InputError(f"{source.name} does not fit {origin} ({format}):\n{misfit}. Read it on its own.")

    headers = map_sources(header_lines, sources, locate)
    spellings = tuple(sorted({line for lines in headers for line in lines}))
    reading = replace(reading, format=format, headers=spellings, rivals=_rivals(format, hints))
    keys = tuple(key.resolve(format, hints.key_option, origin) for key in hints.keys)
    return Survey(reading, keys, first, True, bool(format.names) and hints.header is None)


def _detect(source: Source, heads: Iterable[Excerpt], reading: Reading, hints: Hints) -> tuple[Format, Excerpt]:
    """The source's format, and the first of the heads that reaches past any preamble."""
    found: tuple[Format, Excerpt] | NoTable
    for head in heads:
        try:
            found = detect([head, *_later_excerpts(source, reading, len(head.text))], hints, source.name), head
        except NoTable as error:
            found = error
            continue
        if _shows_rows(head, found[0]):
            break
    if isinstance(found, NoTable):
        raise found
    return found


def _later_excerpts(source: Source, reading: Reading, start: int) -> list[Excerpt]:
    """Samples from further on in the file, if it can be read by range."""
    if not (source.is_local and is_plain_file(source, reading.encoding)):
        return []
    size, excerpts = source.size or 0, []
    with reading_errors(source), open(source.path, "rb") as file:
        for place in _EXCERPT_PLACES:
            start = max(start - 1, int(place * size) - _EXCERPT_SIZE)
            text = os.pread(file.fileno(), _EXCERPT_SIZE, start)
            start += len(text)
            if lines := text[text.find(b"\n") + 1 : text.rfind(b"\n") + 1]:
                excerpts.append(Excerpt(lines, start == size))
    return excerpts


def _shows_rows(head: Excerpt, table: Format) -> bool:
    """False if the head may be all preamble."""
    if head.is_last or not (isinstance(table, Table) and table.required_fields):
        return True
    return int(np.count_nonzero(Sample(head, table).counts() == table.fields)) > 5


def _rivals(format: Format, hints: Hints) -> tuple[Syntax, ...]:
    if not isinstance(format, Table):
        return ()
    quotings = (False, True) if hints.quoting is None else (format.quoting,)
    escapings = (False, True) if hints.escaping is None and b"\\" not in format.delimiter else (format.escaping,)
    rivals = (Syntax(format.delimiter, quoting, escaping) for escaping, quoting in product(escapings, quotings))
    return tuple(rival for rival in rivals if rival != format.syntax)


def _locate_header(source: Source, head: Excerpt, table: Format) -> list[bytes]:
    if not (isinstance(table, Table) and table.header and source.has_header):
        return []
    names = [name for name, spelling in zip(table.names, table.header, strict=True) if spelling is not None]
    rows = Sample(head, table).rows
    for index, row in enumerate(rows):
        if row.values == names:
            source.above_header = row.offset
            lines = [row, *filter(is_rule, rows[index + 1 : index + 2])]
            return [table.delimiter.join(line.spellings) for line in lines]
    return []


def _misfit(source: Source, head: Excerpt, format: Format, hints: Hints, known: Format | None) -> str | None:
    if not head.text.strip():
        return None
    if not isinstance(format, Table):
        is_json = isinstance(detect_lines([head], Hints(), ""), JsonLines)
        return (
            None
            if hints.format or is_json == isinstance(format, JsonLines)
            else f"it is{' not' * (not is_json)} JSON Lines"
        )
    sample = Sample(head, format)
    if not len(counts := sample.counts()):
        return None if head.is_last else "it starts with no row"
    if format.header and source.has_header:
        first = (sample.with_count(format.fields) or sample.rows)[0]
        return f"it has another header or none; it starts with {quoted(format.delimiter.join(first.spellings))}"
    if np.mean(counts > (format.fields > 1) if format.is_ragged else counts == format.fields) < 1 / 3:
        if known or not (hints.fields or (hints.delimiter and format.is_ragged)):
            return "its rows have another delimiter or number of fields"
        if not hints.delimiter and format.delimiter not in head.text and any(map(head.text.count, b"\t,;|\x01")):
            return "it has another delimiter"
    keys = [key for key in hints.keys if not key.is_named]
    header = find_header(sample, format.fields, keys, is_certain=False) if hints.header is None else None
    if header:
        return f"it has a header, {quoted(format.delimiter.join(header.row.spellings))}"
    is_plain = hints.quoting is None and not format.quoting and format.delimiter not in CSV_DELIMITERS
    if is_plain and b'"' in head.text and all(row.is_quoted(0) for row in sample.rows):
        return "only one of them has quoted fields"
    return None
