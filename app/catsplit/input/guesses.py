"""Checking a guess at quotes and escapes against all rows: tasks gather evidence, and the driver weighs it."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from catsplit.core import rejects
from catsplit.core.errors import InputError
from catsplit.core.tally import Ledger, Position, Tally
from catsplit.core.text import counted
from catsplit.formats.sample import are_from_a_database, find_escapes, swallowed_lines
from catsplit.formats.table import Table
from catsplit.input.pieces import Reading
from catsplit.kernel.memory import BACKSLASH, QUOTE
from catsplit.kernel.rows import FIELD_COUNT, GOOD, HAS_QUOTES, SKIPPED, UNCLOSED_QUOTE, Rows, Syntax, index_text

Place = tuple[Position, int]  # a piece, and how many of its lines come before

_LONGEST_SEAM = 1 << 20
_MOST_SWALLOWED = 5  # lines, even where other rows show that quotes are in use


class _Edges(NamedTuple):
    """A record that is read as several rows may lie across two pieces."""

    position: Position
    head: bytes  # the rows before the first whole one
    tail: bytes | None  # the last whole row and those after it, if it may go on; None if no row is whole
    tail_line: int


@dataclass
class Evidence:
    saved: Counter[Syntax] = field(default_factory=Counter)  # how many fewer rows each rival rejects, where any are
    halves: list[tuple[Place, Syntax]] = field(default_factory=list)  # the first good row that a rival joins to rejects
    quoted_rows: int = 0
    swallowing_rows: int = 0
    longest_swallow: tuple[int, Place] | None = None  # its lines, negated so that the least is the longest
    edges: list[_Edges] = field(default_factory=list)
    # Of a reading in which they are data:
    escapes: set[bytes] = field(default_factory=set)
    has_doubled_quotes: bool = False  # inside a quoted field
    has_stray_quotes: bool = False  # outside one

    def __add__(self, other: "Evidence") -> "Evidence":
        self.saved.update(other.saved)
        self.halves = sorted(self.halves + other.halves, key=lambda half: half[0])[:1]
        self.quoted_rows += other.quoted_rows
        self.swallowing_rows += other.swallowing_rows
        self.longest_swallow = min(filter(None, (self.longest_swallow, other.longest_swallow)), default=None)
        self.edges += other.edges
        self.escapes |= other.escapes
        self.has_doubled_quotes |= other.has_doubled_quotes
        self.has_stray_quotes |= other.has_stray_quotes
        return self


class GuessChecker:
    """Sees the chunks of one piece, before a job has rejected any of their rows."""

    def __init__(self, reading: Reading, position: Position, tally: Tally) -> None:
        self._reading, self._position, self._tally = reading, position, tally
        self._evidence, self._edges = Evidence(), _Edges(position, b"", None, 0)

    def check(self, rows: Rows, line: int) -> None:
        if not (self._reading.rivals and isinstance(table := self._reading.format, Table)):
            return
        if table.quoting and any(not rival.quoting for rival in self._reading.rivals):
            self._check_quotes(rows, line, table)
        if self._reading.stores_values:
            self._look_for_a_writer(rows, table)
        first, last = 0, len(rows) - 1  # of the whole rows
        if table.is_ragged or np.count_nonzero(rows.status):
            whole = np.flatnonzero(rows.status == GOOD)
            if table.is_ragged or rows.status.max() > SKIPPED:
                self._evidence += _compare(rows, self._reading, (self._position, line))
                whole = whole[rows.field_counts[whole] == table.fields]
            first, last = (whole[0], whole[-1]) if len(whole) else (len(rows), -1)
        self._edges = _extended(self._edges, bytes(rows.text[: rows.starts[first]]), self._reading, self._evidence)
        if last >= 0:
            tail_line = line + int(rows.lines_before(np.array([last]))[0])
            tail = bytes(rows.text[rows.starts[last] :][:_LONGEST_SEAM])
            may_go_on = len(tail) < _LONGEST_SEAM and (b'"' in tail or b"\\" in tail)
            self._edges = _Edges(self._position, self._edges.head, tail if may_go_on else b"", tail_line)

    def finish(self) -> None:
        if self._reading.rivals:
            self._evidence.edges.append(self._edges)
            self._tally.add(Tally(evidence=self._evidence))

    def _look_for_a_writer(self, rows: Rows, table: Table) -> None:
        evidence = self._evidence
        if not table.escaping and rows.count(BACKSLASH):
            evidence.escapes |= find_escapes(rows.text)
        if not (table.quoting or evidence.has_stray_quotes) and (quotes := rows.count(QUOTE)):
            edges = re.escape(table.delimiter + b"\r\n")
            cells = b" ".join(re.findall(rb'"(?<![^%b]")(?:[^"\n]|"")*+"(?![^%b])' % (edges, edges), rows.text))
            evidence.has_doubled_quotes |= bool(re.search(rb'[^" ]""|""[^" ]', cells))
            evidence.has_stray_quotes = cells.count(b'"') < quotes

    def _check_quotes(self, rows: Rows, line: int, table: Table) -> None:
        self._evidence.quoted_rows += int(np.count_nonzero(rows.flags & HAS_QUOTES))
        swallowing, lines = swallowed_lines(rows, table.fields)
        if len(swallowing):
            place = self._position, line + int(rows.lines_before(swallowing)[lines.argmax()])
            self._evidence += Evidence(swallowing_rows=len(lines), longest_swallow=(-int(lines.max()), place))


def _extended(edges: _Edges, head: bytes, reading: Reading, evidence: Evidence) -> _Edges:
    """Add the rows that follow, up to the next whole one, and see whether a rival joins them to the last."""
    if edges.tail is None:
        return edges._replace(head=edges.head + head) if len(edges.head) + len(head) < _LONGEST_SEAM else edges
    if not (head and 0 < len(edges.tail) < _LONGEST_SEAM):
        return edges
    rows = index_text(edges.tail + head, reading.format.syntax, fields=reading.format.required_fields)
    found = _compare(rows, reading, (edges.position, edges.tail_line))
    evidence += Evidence(halves=found.halves)
    return edges._replace(tail=edges.tail + head)


def _compare(rows: Rows, reading: Reading, start: Place) -> Evidence:
    """Read the same text as each rival would."""
    assert isinstance(reading.format, Table)
    evidence, own, fields = Evidence(), rows.syntax, reading.format.fields
    if not (are_broken := _broken(rows, fields)).any():
        return evidence
    has_quotes, has_backslashes = rows.count(QUOTE), rows.count(BACKSLASH)
    broken_before = np.append(0, np.cumsum(are_broken))
    whole_before = np.append(0, np.cumsum((rows.status == GOOD) & ~are_broken))
    for rival in reading.rivals:
        is_idle = (rival.quoting > own.quoting and not has_quotes) or (rival.escaping and not has_backslashes)
        if is_idle or (own.quoting and not rival.is_multiline):  # `weigh` counts unclosed quotes for the latter
            continue
        other = index_text(rows.text, rival, longest=reading.max_line_size)
        # For each of the rival's rows, how many of ours start within it.
        firsts = np.searchsorted(rows.starts, other.starts)
        broken, whole = np.diff(broken_before[firsts]), np.diff(whole_before[firsts])
        are_good = (other.status == GOOD) & (other.field_counts == fields)
        swallows = are_good & (whole > np.maximum(broken, 1))
        evidence.saved[rival] = int(broken_before[-1] - _broken(other, fields).sum() - (whole + broken)[swallows].sum())
        if len(halves := np.flatnonzero(are_good & ~swallows & (whole > 0) & (broken > 0))):
            evidence.halves.append(((start[0], start[1] + int(other.lines_before(halves[:1])[0])), rival))
    return evidence


def _broken(rows: Rows, fields: int) -> NDArray[np.bool_]:
    status = rows.status
    return (status == FIELD_COUNT) | (status == UNCLOSED_QUOTE) | ((status == GOOD) & (rows.field_counts != fields))


class Verdict(NamedTuple):
    """A reading that fits the whole input better."""

    reading: Reading
    reason: str
    advice: str


def weigh(
    reading: Reading, ledger: Ledger, names: Mapping[int, str], tried: dict[Syntax, int], may_change: bool = True
) -> Verdict | None:
    """A better reading, or None if the guessed one holds. Raises if none does.

    `tried` keeps the rejects of each reading from run to run.
    """
    table, tally = reading.format, ledger.total
    if not (isinstance(table, Table) and isinstance(evidence := tally.evidence, Evidence)):
        return None
    for _, pieces in groupby(sorted(evidence.edges, key=lambda each: each.position), lambda each: each.position.source):
        before, *later = pieces
        for edges in later:
            before = _extended(before, edges.head, reading, evidence)
            before = before if edges.tail is None else edges

    def where(place: Place) -> str:
        return f"Line {ledger.first_lines()[place[0]] + place[1]:,} of {names[place[0].source]}"

    is_second_look, unclosed = table.syntax in tried, tally.rejected[rejects.UNCLOSED_QUOTE]
    tried[table.syntax] = tally.rejected[rejects.FIELD_COUNT] + unclosed
    if (plain := replace(table.syntax, quoting=False)) in reading.rivals and unclosed > evidence.quoted_rows + 1:
        evidence.saved[plain] = unclosed - evidence.quoted_rows
    # On a tie the quoting stays, since other rows may need it.
    promising = sorted(+evidence.saved, key=lambda rival: (-evidence.saved[rival], rival.quoting < table.quoting))
    untried = [rival for rival in (*promising, *(rival for _, rival in evidence.halves)) if rival not in tried]
    better = next(iter(untried), min(tried, key=tried.__getitem__))
    if (
        may_change
        and not is_second_look
        and better != table.syntax
        and (untried or tried[better] < tried[table.syntax])
    ):
        return _verdict(reading, table, better, "More rows fit another reading")

    if evidence.halves:
        place, rival = evidence.halves[0]
        advice = (
            _advice(table.syntax, rival) if may_change else "The output was not read so: rebuild it with --overwrite."
        )
        raise InputError(f"{where(place)} may be one half of a record that goes on in the next line.\n{advice}")
    written = replace(table.syntax, quoting=table.quoting or evidence.has_doubled_quotes > evidence.has_stray_quotes)
    written = replace(written, escaping=table.escaping or are_from_a_database(evidence.escapes, written))
    if written in reading.rivals and written not in tried:
        verdict = _verdict(reading, table, written, "Later values are written in another way")
        if may_change:
            return verdict
        advice = f"Rebuild the output with --overwrite, or pass {_options(table.syntax, written)} to store them as is."
        raise InputError(f"{verdict.reason}.\n{advice}")
    if evidence.longest_swallow:
        lines, place = -evidence.longest_swallow[0], evidence.longest_swallow[1]
        if lines >= _MOST_SWALLOWED or 2 * evidence.swallowing_rows > evidence.quoted_rows:
            raise InputError(
                f"{where(place)} opens a quote that takes in {counted(lines, 'line')}, each a whole row by itself.\n"
                "Pass --no-quoting if quotes are plain data, or --quoting if that is one field."
            )
    return None


def _verdict(reading: Reading, table: Table, better: Syntax, reason: str) -> Verdict:
    mended = replace(table, quoting=better.quoting, escaping=better.escaping)
    rivals = tuple(table.syntax if rival == better else rival for rival in reading.rivals)
    reason = f"{reason} ({mended.quoting_in_words})"
    return Verdict(replace(reading, format=mended, rivals=rivals), reason, _advice(table.syntax, better))


def _advice(own: Syntax, rival: Syntax) -> str:
    return f"Pass {_options(rival, own)} to read it so, or {_options(own, rival)} to keep this reading."


def _options(wanted: Syntax, other: Syntax) -> str:
    """Those that tell the two apart."""
    choices = (("quoting", wanted.quoting, other.quoting), ("escape", wanted.escaping, other.escaping))
    return " ".join(f"--{'' if is_on else 'no-'}{name}" for name, is_on, was_on in choices if is_on != was_on)
