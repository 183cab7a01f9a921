"""`--match`: Python's `re.search` on each line, translated for RE2, which searches in bulk and in linear time."""

import re
import warnings
from collections.abc import Iterator
from re import _parser  # type: ignore[attr-defined]  # there is no public way to a pattern's tree
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catsplit.core.errors import UsageError
from catsplit.core.text import printable, quoted
from catsplit.kernel.strings import Spans, Strings
from catsplit.kernel.utf8 import find_bad_text

_CLASSES = {"DIGIT": r"\p{Nd}", "WORD": r"\pL\pN_", "SPACE": r"\t-\r\x1c-\x1f\x85\pZ"}
_ASCII_CLASSES = {"DIGIT": "0-9", "WORD": "0-9A-Za-z_", "SPACE": r"\t-\r "}
_PLACES = {"BEGINNING_STRING": r"\A", "END_STRING": r"\z", "BOUNDARY": r"\b", "NON_BOUNDARY": r"\B"}
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")
_MOST_CHOICES = 8  # Python's time may grow with the line's length to this power


class _NotForRE2(Exception):
    """The pattern looks ahead or behind, refers back, or is possessive."""


class Match:
    def __init__(self, pattern: str) -> None:
        try:
            with warnings.catch_warnings(action="error"):  # such as for [[:digit:]], which Python takes literally
                self._python, tree = re.compile(pattern), _parser.parse(pattern)
            self._may_backtrack = _count_choices(tree) <= _MOST_CHOICES
            self._re2 = _for_re2(tree)
        except (re.error, OverflowError, RecursionError, FutureWarning, DeprecationWarning) as error:
            reason = printable(str(error))
            raise UsageError(f"--match {quoted(pattern)} is not a Python regular expression: {reason}.") from None
        if self._re2 is None and not self._may_backtrack:
            raise UsageError(
                f"--match {quoted(pattern)} could take exponential time.\n"
                "Drop its nested repeats, or else its lookarounds, backreferences and repeats of over 1,000."
            )

    def __call__(self, lines: Spans) -> NDArray[np.bool_]:
        found, left = np.zeros(len(lines.starts), np.bool_), np.arange(len(lines.starts))
        if self._re2 is not None:
            texts = lines.copy()
            found = _search(texts, self._re2)
            if len(bad := np.flatnonzero(find_bad_text(lines))):  # RE2's dot does not match their bytes
                mended = [line.decode(errors="replace").encode() for line in lines.take(bad).to_list()]
                found[bad] = _search(Strings.of(mended), self._re2)
            if not (self._may_backtrack and r"\b" in self._re2.lower()):
                return found
            left = np.flatnonzero(_search(texts, r"[^\x00-\x7f]"))  # RE2's word boundary knows only ASCII
        found[left] = [bool(self._python.search(line.decode(errors="replace"))) for line in lines.take(left).to_list()]
        return found


def _search(texts: Strings, pattern: str) -> NDArray[np.bool_]:
    import pyarrow.compute as pc  # a plain count does without its start-up time

    found = pc.match_substring_regex(texts.to_arrow("string"), pattern)
    return np.unpackbits(np.frombuffer(found.buffers()[1], np.uint8), count=len(found), bitorder="little").view(bool)


def _for_re2(tree: Any) -> str | None:
    import pyarrow as pa

    try:
        _search(Strings.of([b""]), pattern := _translate(tree, tree.state.flags))
    except (_NotForRE2, pa.ArrowInvalid):
        return None
    return pattern


def _translate(tree: Any, flags: int) -> str:
    letters = "i" * bool(flags & re.I) + "s" * bool(flags & re.S)
    unset = "".join(letter for letter in "is" if letter not in letters)
    return f"(?{letters}{'-' * bool(unset)}{unset}:{''.join(_spell(str(kind), value, flags) for kind, value in tree)})"


def _spell(kind: str, value: Any, flags: int) -> str:
    match kind:
        case "LITERAL":
            return rf"\x{{{value:x}}}"
        case "NOT_LITERAL":
            return rf"[^\x{{{value:x}}}]"
        case "ANY":
            return "."
        case "IN":
            return _spell_set(value, flags)
        case "AT":
            place = str(value).removeprefix("AT_")
            return _PLACES.get(place) or f"(?{'m' * bool(flags & re.M)}:{'$' if place == 'END' else '^'})"
        case "BRANCH":
            return f"(?:{'|'.join(_translate(branch, flags) for branch in value[1])})"
        case "SUBPATTERN":
            return _translate(value[3], (flags | value[1]) & ~value[2])
        case "MAX_REPEAT" | "MIN_REPEAT":
            return f"{_translate(value[2], flags)}{{{value[0]},{'' if value[1] == _parser.MAXREPEAT else value[1]}}}"
    raise _NotForRE2


def _spell_set(members: Any, flags: int) -> str:
    classes, inside, complements = _ASCII_CLASSES if flags & re.A else _CLASSES, "", []
    for kind, value in ((str(kind), value) for kind, value in members):
        if kind == "CATEGORY" and "_NOT_" in str(value):
            complements.append(f"[^{classes[str(value).rpartition('_')[2]]}]")
        elif kind == "CATEGORY":
            inside += classes[str(value).rpartition("_")[2]]
        elif kind == "NEGATE":
            inside = "^"
        else:
            inside += "-".join(rf"\x{{{code:x}}}" for code in (value if kind == "RANGE" else [value]))
    if complements and inside.startswith("^"):
        raise _NotForRE2
    return f"(?:{'|'.join([f'[{inside}]'] * bool(inside) + complements)})"


def _count_choices(tree: Any) -> float:
    """The places at which a search may have to go back. One that is itself repeated stands for any number."""
    total = 0.0
    for kind, value in tree:
        inner = sum(map(_count_choices, _subtrees(value)))
        if str(kind) in _REPEATS:
            total += (np.inf if inner and value[1] > 1 else inner) + (value[0] != value[1])
        else:
            total += inner + (str(kind) == "BRANCH")
    return total


def _subtrees(value: Any) -> Iterator[Any]:
    if isinstance(value, _parser.SubPattern):
        yield value
    elif isinstance(value, tuple | list):
        for each in value:
            yield from _subtrees(each)
