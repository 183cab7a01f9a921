"""Why rows are rejected, how they are recorded, and how many rejects a run may have."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, NamedTuple

import numpy as np

from catsplit.core.errors import TooManyRejects, UsageError
from catsplit.core.tally import Position, Tally
from catsplit.core.text import counted, format_size, quoted
from catsplit.kernel import rows
from catsplit.kernel.memory import Bytes, Ints, padded
from catsplit.kernel.strings import Strings

FIELD_COUNT = "wrong field count"
EMPTY_KEY = "empty key"
NOT_UTF8 = "not UTF-8 (see --encoding)"
UNCLOSED_QUOTE = "unclosed quote"
TOO_SHORT = "too short for the field"
NOT_JSON = "not a JSON object"
ZEROED = "ends in NUL bytes"
ABOVE_HEADER = "above the header"

# By a row's status.
REASONS = {
    rows.FIELD_COUNT: FIELD_COUNT,
    rows.TOO_SHORT: TOO_SHORT,
    rows.UNCLOSED_QUOTE: UNCLOSED_QUOTE,
    rows.NOT_JSON: NOT_JSON,
    rows.ABOVE_HEADER: ABOVE_HEADER,
    rows.EMPTY_KEY: EMPTY_KEY,
    rows.NOT_UTF8: NOT_UTF8,
    rows.ZEROED: ZEROED,
}

_MENDED_BY = {
    FIELD_COUNT: "Check --delimiter, --fields, --quoting and --escape",
    EMPTY_KEY: "Check --key, or keep these rows with --empty-key NAME",
    NOT_UTF8: "Name the input's encoding with --encoding, such as gb18030",
    TOO_SHORT: "Check the field's number",
    ZEROED: "The file's writer has probably crashed. Export it again",
    NOT_JSON: "Check that each object stands on one line",
    UNCLOSED_QUOTE: "Pass --no-quoting if quotes are plain data",
}
_DEFAULT_SHARE, _DEFAULT_ROWS, _DEFAULT_BYTES = 0.1, 100, 64_000
_RECORD_HEAD = struct.Struct("<4q")


class Rejects(NamedTuple):
    """Rejected rows of one piece. Their line numbers are known only when all earlier pieces have been read."""

    position: Position
    lines: Ints  # how many lines of the piece stand before each
    status: Bytes
    rows: Strings

    def to_bytes(self) -> bytes:
        """Ends in LF, so that it can travel as a block."""
        head = _RECORD_HEAD.pack(*self.position, len(self.lines), len(self.rows.text))
        return b"".join([head, self.lines.astype("<i8"), self.rows.offsets, self.status, self.rows.text, b"\n"])

    @classmethod
    def read_all(cls, file: IO[bytes]) -> Iterator["Rejects"]:
        while head := file.read(_RECORD_HEAD.size):
            source, start, count, size = _RECORD_HEAD.unpack(head)
            lines, offsets = np.frombuffer(file.read(8 * count), "<i8"), np.frombuffer(file.read(4 * count + 4), "<i4")
            status, text = np.frombuffer(file.read(count), np.uint8), file.read(size + 1)[:-1]
            yield cls(Position(source, start), lines, status, Strings(padded(text), offsets))

    def to_lines(self, name: str, first_line: int) -> bytes:
        """As the rejects file has them: the input's name, a line number, the reason and the row."""
        layouts = {
            code: b"%b\t%%d\t%b\t%%b\n" % (name.encode().replace(b"%", b"%%"), why.encode())
            for code, why in REASONS.items()
        }
        values = zip((self.lines + first_line).tolist(), self.rows.to_list(), strict=True)
        return b"".join(map(bytes.__mod__, map(layouts.__getitem__, self.status.tolist()), values))


def by_reason(tally: Tally) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in tally.rejected.most_common())


def _counted_rejects(tally: Tally) -> int:
    return tally.rejected.total() - tally.rejected[ABOVE_HEADER]


@dataclass(frozen=True)
class RejectLimit:
    rows: int | None = None
    percent: float | None = None
    allow_empty: bool = False
    unit: str = "row"

    @classmethod
    def parse(cls, limit: int | str | None, allow_empty: bool) -> "RejectLimit":
        if limit is None:
            return cls(allow_empty=allow_empty)
        if re.fullmatch(r"[0-9]+", str(limit)):
            return cls(rows=int(limit), allow_empty=allow_empty)
        if re.fullmatch(r"[0-9]*\.?[0-9]+%", str(limit)):
            return cls(percent=float(str(limit)[:-1]), allow_empty=allow_empty)
        raise UsageError(f"--max-rejects takes a number of rows or a share such as 5%, not {quoted(str(limit))}.")

    def check_so_far(self, tally: Tally) -> None:
        if self.rows is not None and _counted_rejects(tally) > self.rows:
            raise self._refusal(tally)

    def check(self, tally: Tally) -> None:
        self.check_so_far(tally)
        rejected = _counted_rejects(tally)
        rows = tally.written + rejected
        if self.percent is not None:
            if rejected * 100 > self.percent * rows:
                raise self._refusal(tally)
        elif self.rows is None:
            self._check_defaults(tally)
        if not tally.written and not self.allow_empty:
            cause = f" ({by_reason(tally)}).\n{self._advice(tally)}, or pass" if tally.rejected else ".\nPass"
            raise TooManyRejects(f"The input has no good {self.unit}{cause} --allow-empty to publish an empty result.")

    def _check_defaults(self, tally: Tally) -> None:
        """Lines above the header count toward no limit, and empty keys only if they outnumber the good rows."""
        rejected = _counted_rejects(tally)
        allowed = _DEFAULT_SHARE * (tally.written + rejected)
        if rejected - tally.rejected[EMPTY_KEY] > max(allowed, _DEFAULT_ROWS) or tally.rejected[NOT_UTF8] > allowed:
            raise self._refusal(tally)
        if rejected > tally.written > 0:
            raise self._refusal(tally)
        sizes = tally.rejected_sizes
        if sizes[ZEROED] > _DEFAULT_BYTES:  # those bytes stand for any number of lost rows
            raise self._refusal(tally, f", with {format_size(sizes[ZEROED])} of zeros")
        size = sizes.total() - sizes[EMPTY_KEY] - sizes[ABOVE_HEADER]
        if tally.written and size > max(_DEFAULT_SHARE * (tally.text_size - sizes[ABOVE_HEADER]), _DEFAULT_BYTES):
            raise self._refusal(tally, f", with {format_size(size)} of {format_size(tally.text_size)}")

    def _refusal(self, tally: Tally, also: str = "") -> TooManyRejects:
        rejected = tally.rejected.total()
        return TooManyRejects(
            f"{rejected:,} of {counted(tally.written + rejected, self.unit)} rejected ({by_reason(tally)}){also}, "
            f"so nothing was published.\n{self._advice(tally)}, or raise --max-rejects."
        )

    @staticmethod
    def _advice(tally: Tally) -> str:
        reason = max(tally.rejected, key=lambda reason: (reason != ABOVE_HEADER, tally.rejected[reason]))
        return _MENDED_BY.get(reason, "Check the options for reading")
