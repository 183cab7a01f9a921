"""Choosing a format: list the candidate readings, score each on excerpts, take the best, and ask if two are close."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product

import numpy as np

from catsplit.core.errors import InputError, UsageError
from catsplit.core.text import quoted
from catsplit.formats import Format
from catsplit.formats.header import Header, find_header
from catsplit.formats.hints import ANY, Hints
from catsplit.formats.json_lines import JsonLines
from catsplit.formats.log import LINES, LOG_NAME, Log
from catsplit.formats.sample import Excerpt, Sample, are_from_a_database, find_escapes, swallowed_lines, usual_count
from catsplit.formats.table import CSV_DELIMITERS, Table, no_such_column
from catsplit.kernel.rows import GOOD, HAS_QUOTES, SKIPPED, index_text

_CONTROL_DELIMITERS = (b"\x01", b"\t")  # text seldom holds these, so they need only divide most rows
_DELIMITERS = (*_CONTROL_DELIMITERS, *CSV_DELIMITERS, b"|")
_TABLE_NAME = re.compile(r"(?i)\.(csv|tsv)(\.\w+)?$")
_JSON_DOCUMENT = re.compile(rb'\s*(?:\[\s*\{\s*|\{\s*\n\s*)"[^"\n]*"\s*:')
_QUOTED_TEXT = re.compile(rb'(?m)(?<![^\n,;|\t\x01 ])"(?:[^"\n\\]|\\.|"")*+"(?![^\r\n,;|\t\x01 ])')
_MILLISECONDS = re.compile(rb":\d\d,\d{3} ")  # as Python and log4j write the time
_AGREED_SHARE, _LEAST_SHARE, _CLOSE_SHARE = 0.8, 1 / 3, 0.05
_CATALOGUE_FIELDS = 4


class NoTable(InputError):
    """The excerpts show no table, which may begin after a longer preamble."""


def detect(excerpts: Sequence[Excerpt], hints: Hints, name: str) -> Format:
    """The first excerpt is the start of the input called `name`."""
    if format := detect_lines(excerpts, hints, name):
        return format
    try:
        return _best_candidate(excerpts, hints, name).table(name)
    except NoTable:
        if hints.keys and all(key.field == "0" for key in hints.keys) and not hints.describes_table:
            return Log()  # no field is needed
        raise


def detect_lines(excerpts: Sequence[Excerpt], hints: Hints, name: str) -> Format | None:
    """The format, unless it is a table."""
    if hints.format or hints.describes_table:
        return {JsonLines.name: JsonLines(), Log.name: Log()}.get(hints.format or "")
    text = b"".join(excerpt.text for excerpt in excerpts)
    if _JSON_DOCUMENT.match(text) and not LOG_NAME.search(name):
        raise InputError(f"{name} is a JSON document, not JSON Lines. Put each object on a line: jq -c '.[]'")
    if text.lstrip().startswith(b"{") or b"\n{" in text:
        lines = index_text(text, LINES.syntax)
        JsonLines().find_fields(lines, ())
        if 2 * np.count_nonzero(lines.status == GOOD) >= np.count_nonzero(lines.status != SKIPPED):
            return JsonLines()
    if any(key.is_named for key in hints.keys) or _TABLE_NAME.search(name):
        return None
    if hints.prefers_text:
        if b"\x01" in text and _Candidate(Table(b"\x01"), excerpts, hints).share >= _AGREED_SHARE:
            return None
        return Log() if LOG_NAME.search(name) else LINES
    if LOG_NAME.search(name):
        is_indented = 2 * text.count(b"\n\t") > text.count(b"\n")  # as stack traces are
        return Log() if is_indented or _Candidate(Table(b"\t"), excerpts, hints).share < _AGREED_SHARE else None
    return None


class _Candidate:
    """One delimiter with one rule for quotes and escapes, and how well the excerpts fit them."""

    def __init__(self, reading: Table, excerpts: Sequence[Excerpt], hints: Hints) -> None:
        self.reading, self._hints = reading, hints
        self._samples = [Sample(excerpt, reading) for excerpt in excerpts]
        self.head = self._samples[0]
        # A later excerpt may start inside a row.
        self._later_counts = [sample.counts()[1:] for sample in self._samples[1:]]
        self._counts = np.concatenate([self.head.counts(), *self._later_counts])
        self.fields = hints.fields or usual_count(self._counts)
        self.good = int(np.count_nonzero(self._counts == self.fields)) if hints.fields or self.fields > 1 else 0
        self.divided_share = float(np.mean(self._counts > 1)) if len(self._counts) else 0

    @cached_property
    def header(self) -> Header | None:
        hints = self._hints
        return None if hints.header is False else find_header(self.head, self.fields, hints.keys, bool(hints.header))

    @cached_property
    def share(self) -> float:
        """Of the rows below the header, those that are good."""
        if self.good >= (1 - _CLOSE_SHARE / 2) * len(self._counts) or not self.good or not self.header:
            return self.good / max(len(self._counts), 1)
        below = np.concatenate([self.head.counts(self.header.row.offset + 1), *self._later_counts])
        return float(np.mean(below == self.fields)) if len(below) else 1

    @cached_property
    def rank(self) -> tuple[float, bool, bool, int]:
        """Among the readings of one delimiter the lowest is best: fewest rejects, a writer's signs, then plainest."""
        syntax, rejects = self.reading.syntax, float(len(self._counts) - self.good)
        if syntax.delimiter in CSV_DELIMITERS:
            # One unclosed quote may be a record that was cut short. Swallowed lines are left to the whole run's check.
            wants_quotes, rejects = syntax.quoting, rejects + (not syntax.is_multiline)
        else:
            wants_quotes = syntax.quoting and self._needs_its_quotes()
            if syntax.quoting:
                rejects += sum(int(swallowed_lines(sample.index, self.fields)[1].sum()) for sample in self._samples)
        if wants_quotes and 2 * np.count_nonzero(self.head.index.flags & HAS_QUOTES) > len(self.head.index):
            rejects -= len(self._counts)  # quotes in most rows are no strays, even if some rows were cut short
        if syntax.escaping and self.good < 2 < self.head.index.count_lines() // 10:  # every line ends in a backslash
            rejects = np.inf
        escapes = set().union(*(find_escapes(sample.index.text) for sample in self._samples if syntax.escaping))
        wants_escapes = are_from_a_database(escapes, syntax)
        return rejects, not wants_escapes, not wants_quotes, syntax.quoting + 2 * syntax.escaping

    def _needs_its_quotes(self) -> bool:
        """Whether a writer put them there: around a quote, all of a column, or a value that also comes bare."""
        for sample in self._samples:
            rows = sample.with_count(self.fields) if (sample.index.flags & HAS_QUOTES).any() else []
            for column in range(self.fields if rows else 0):
                inside = {row.values[column] for row in rows if row.is_quoted(column)}
                bare = {row.values[column] for row in rows[1:] if not row.is_quoted(column)} - {""}
                has_special = any(part in "\0".join(inside) for part in ('"', "\n", self.reading.delimiter.decode()))
                has_special |= all(not value or "#" in value for value in inside)  # Spark and DuckDB quote these
                if inside and (has_special or not bare or inside & bare):
                    return True
        return False

    def table(self, name: str) -> Table:
        hints, header, head = self._hints, self.header, self.head
        if header is None and (named := next((key for key in hints.keys if key.is_named), None)):
            if hints.header is False:
                raise UsageError(
                    f"{hints.key_option} {quoted(named.text)} is a name, which needs a header. Drop --no-header."
                )
            first = next(iter(head.with_count(self.fields) or head.rows), None)
            error = no_such_column(named.field, first.values if first else [], hints.key_option, name)
            raise error if self.share >= _AGREED_SHARE else NoTable(*error.args)
        if header is None and hints.header:
            raise NoTable(f"No row at the top of {name} can be its header. Check --delimiter and --fields.")
        if header and header.is_doubtful:
            raise InputError(
                f"The first row of {name}, {quoted(self.reading.delimiter.join(header.row.spellings))}, is unlike the "
                "others.\nPass --header if it names the columns, or --no-header if it is data."
            )
        fields = hints.fields or (len(header.fields) if header else self.fields)
        agrees = bool(hints.fields or header or self.share >= _AGREED_SHARE)
        is_ragged = hints.is_ragged or (
            hints.allows_ragged and not hints.fields and not (agrees and self._is_export(name))
        )
        if not (agrees or is_ragged):
            if np.count_nonzero(self._counts == _CATALOGUE_FIELDS) < _LEAST_SHARE * max(len(self._counts), 1):
                raise self._disagreement(name)
            fields = _CATALOGUE_FIELDS
        return replace(self.reading, fields=fields, is_ragged=is_ragged, header=header.fields if header else ())

    def _is_export(self, name: str) -> bool:
        return bool(_TABLE_NAME.search(name)) and not self._hints.delimiter

    def _disagreement(self, name: str) -> NoTable:
        delimiter = quoted(self.reading.delimiter)
        if not self.divided_share:
            return NoTable(f"No line of {name} has the delimiter {delimiter}. For a single column, pass --fields 1.")
        return NoTable(
            f"The rows of {name} do not agree on their number of fields when split at {delimiter}. "
            f"Pass --fields N, --fields {ANY}, or the right --delimiter."
        )


def _best_candidate(excerpts: Sequence[Excerpt], hints: Hints, name: str) -> _Candidate:
    text = b"".join(excerpt.text for excerpt in excerpts)

    def best_with(delimiter: bytes) -> _Candidate:
        quotings = [False, True] if hints.quoting is None else [hints.quoting]
        escapings = [hints.escaping] if hints.escaping is not None else [False, True] if b"\\" in text else [False]
        rules = list(product(quotings, escapings))
        if hints.quoting is None and b'"' not in text:
            rules = [(delimiter in CSV_DELIMITERS and not escaping, escaping) for escaping in escapings]
        candidates = [_Candidate(Table(delimiter, *rule), excerpts, hints) for rule in rules]
        return min(candidates, key=lambda candidate: candidate.rank) if len(candidates) > 1 else candidates[0]

    if hints.delimiter or hints.fields == 1:
        return best_with(hints.delimiter or b"\t")
    unquoted = _QUOTED_TEXT.sub(b"", text) if b'"' in text and hints.quoting is not False else text
    unquoted = _MILLISECONDS.sub(b"", unquoted) if b"," in unquoted else unquoted
    fitting = []
    for candidate in (best_with(delimiter) for delimiter in _DELIMITERS if delimiter in unquoted):
        is_control = candidate.reading.delimiter in _CONTROL_DELIMITERS
        if is_control and (candidate.share >= _AGREED_SHARE or candidate.divided_share >= 1 - _CLOSE_SHARE):
            return candidate
        if candidate.share >= _LEAST_SHARE or ((is_control or hints.is_ragged) and candidate.divided_share > 0.5):
            fitting.append(candidate)
    if not fitting:
        raise NoTable(
            f"No tab, comma, semicolon, bar or \\x01 divides the lines of {name}. "
            "Pass --delimiter, --input-format log, or for a single column --fields 1."
        )
    best = max(candidate.share for candidate in fitting)
    first = fitting[0]
    if first.reading.delimiter in _CONTROL_DELIMITERS and first.divided_share > 0.5 and best < 1 - _CLOSE_SHARE:
        return first
    close = [candidate for candidate in fitting if candidate.share >= best - _CLOSE_SHARE]
    has_decimal_commas = not re.search(rb"(?<!\d),|,(?!\d)", text)
    for is_better in (
        lambda candidate: candidate.reading.delimiter in _CONTROL_DELIMITERS,
        lambda candidate: candidate.header and candidate.header.gap is None,
        lambda candidate: candidate.reading.delimiter != b"," or not has_decimal_commas,
    ):
        if len(close) > 1:
            close = list(filter(is_better, close)) or close
    if len(close) > 1:
        both = " and ".join(quoted(candidate.reading.delimiter) for candidate in close[:2])
        raise InputError(f"Both {both} divide {name} about equally well. Pass --delimiter.")
    return close[0]
