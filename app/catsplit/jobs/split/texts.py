"""Knowing an input by its text, whatever its name or compression.

A text is known by a digest of its start, its size and its CRC-32. It continues a known text if its own first bytes
have that text's CRC. Only a text that starts like another is read in full to tell.
"""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, NamedTuple

from isal import isal_zlib

from catsplit.core.text import hex_digest
from catsplit.input.head import line_too_long, read_head
from catsplit.input.pieces import Reading
from catsplit.input.sources import Locate, Source, map_sources
from catsplit.input.streams import read_text
from catsplit.output.manifest import InputRecord

HEAD_SIZE = 4096
_READ_SIZE = 1 << 20
_FEWEST_ROWS = 4  # fewer may agree by chance

Fingerprint = tuple[int, int]  # its size and CRC-32


class Prefix(NamedTuple):
    """The first `size` bytes of a text."""

    size: int = 0
    crc: int = 0
    lines: int = 0
    quotes: int = 0

    def followed_by(self, data: bytes) -> "Prefix":
        lines, quotes = self.lines + data.count(b"\n"), self.quotes + data.count(b'"')
        return Prefix(self.size + len(data), isal_zlib.crc32(data, self.crc), lines, quotes)


class Start(NamedTuple):
    head: bytes
    is_mostly_header: bool
    row_crcs: tuple[int, ...]  # see `InputRecord`


@dataclass(frozen=True)
class Texts:
    """Reads sources on the driver. A pipe stays readable afterwards."""

    locate: Locate
    reading: Reading

    def heads(self, sources: list[Source]) -> dict[int, bytes]:
        """The start of each text, by source."""
        heads = map_sources(self.head, sources, self.locate)
        return {source.index: head for source, head in zip(sources, heads, strict=True)}

    def head(self, source: Source) -> bytes:
        return self._first_lines(source, 0)[:HEAD_SIZE]

    def starts(self, sources: list[Source], headers: tuple[bytes, ...]) -> dict[int, Start]:
        """Call it once the survey has found the header, and each source's `skip` is set."""
        starts = map_sources(partial(self._start, headers), sources, self.locate)
        return {source.index: start for source, start in zip(sources, starts, strict=True)}

    def _start(self, headers: tuple[bytes, ...], source: Source) -> Start:
        header_end = source.above_header + max(map(len, headers), default=0) * source.has_header
        text = self._first_lines(source, header_end)
        new_text = self._after_skip(source) if source.skip else text[source.above_header :]
        rows = [row for line in new_text.split(b"\n")[:-1] if (row := line.removesuffix(b"\r")) and row not in headers]
        return Start(text[:HEAD_SIZE], header_end > HEAD_SIZE // 2, _row_crcs(rows))

    def whole(self, source: Source) -> Iterator[bytes]:
        """The text, with the last LF that the split adds if it is missing."""
        stretches = read_text(source, self.locate(source.path)[0], self.reading.encoding, _READ_SIZE)
        pieces, last = (data for data, _ in stretches), b"\n"
        if source.size is None:
            copy = tempfile.TemporaryFile()  # noqa: SIM115  (closed once the split has read it)
            copy.writelines(pieces)
            source.begun = _read_copy(copy)
            copy.seek(0)
            pieces = (data for data in iter(partial(copy.read, _READ_SIZE), b""))
        for last in filter(None, pieces):
            yield last
        if not last.endswith(b"\n"):
            yield b"\n"

    def record(self, source: Source, head: bytes, size: int, crc: int, row_crcs: tuple[int, ...] = ()) -> InputRecord:
        encoding = self.reading.encoding
        return InputRecord(
            source.name, size, crc, hex_digest(head), source.stamp, encoding, source.skip, row_crcs=row_crcs
        )

    def _first_lines(self, source: Source, start: int) -> bytes:
        """Enough to hold HEAD_SIZE bytes after `start`."""
        size = 2 * (start + HEAD_SIZE)  # `read_head` gives whole lines, so it may give less
        while True:
            head = read_head(source, self.locate(source.path)[0], self.reading, size)
            if head.is_last or len(head.text) >= start + HEAD_SIZE:
                return head.text
            if size > start + self.reading.max_line_size:
                raise line_too_long(source, len(head.text), self.reading.max_line_size)
            size *= 8

    def _after_skip(self, source: Source) -> bytes:
        left, text = source.skip, b""
        for piece in self.whole(source):
            left, text = max(left - len(piece), 0), text + piece[left:]
            if len(text) >= _READ_SIZE:
                break
        return text[:_READ_SIZE]


def fingerprint(record: InputRecord) -> Fingerprint:
    return record.bytes, record.crc32


class KnownTexts:
    def __init__(self, records: Iterable[InputRecord]) -> None:
        self.records = {fingerprint(record): record for record in records if record.bytes}
        self._by_head = defaultdict[str | None, list[InputRecord]](list)
        for record in self.records.values():
            self._by_head[record.head].append(record)
        self._short_sizes = {size for size, _ in self.records if size <= HEAD_SIZE}

    def sizes(self, head: bytes) -> set[int]:
        """The sizes of the texts that one with this start may repeat or continue. A mapper's have no known start."""
        return {record.bytes for record in self.alike(head) + self._by_head[None]} | self._short_sizes

    def alike(self, head: bytes) -> list[InputRecord]:
        """The texts with this start, the last added last."""
        return [record for digest in dict.fromkeys(head_digests(head)[::-1]) for record in self._by_head[digest]]

    def find_in(self, source: Source, texts: Texts, trusts_head: bool) -> dict[Fingerprint, int | None]:
        """The texts that a source starts with, and where each ends in it; None for all of it.

        With `trusts_head`, the source is not read to its end if just one long text starts like it.
        """
        head = texts.head(source)
        sizes = self.sizes(head)
        alike = [fingerprint(record) for record in self.alike(head) if record.bytes > HEAD_SIZE]
        found: dict[Fingerprint, int | None] = dict.fromkeys(alike if trusts_head and len(alike) == 1 else ())
        comparison = compare(texts, source, head, self._short_sizes if found else sizes)
        ends = {text: prefix.size for text, prefix in comparison.starts.items() if prefix}
        found |= ends | ({comparison.whole: None} if comparison.whole else {})
        return {text: end for text, end in found.items() if text in self.records}


class Comparison(NamedTuple):
    # The texts that this one would continue. With each, the prefix that holds its rows; None if it ends inside a row.
    starts: dict[Fingerprint, Prefix | None]
    whole: Fingerprint | None  # the text itself, if it was read to its end


def compare(texts: Texts, source: Source, head: bytes, sizes: set[int]) -> Comparison:
    """Read the text up to the largest of the sizes. A known text ends in LF, which the split may have added."""
    starts: dict[Fingerprint, Prefix | None] = {}
    if not sizes:
        return Comparison(starts, None)
    pieces = iter([head]) if len(head) < HEAD_SIZE or max(sizes) < HEAD_SIZE - 2 else texts.whole(source)
    prefix, data = Prefix(), b""
    for size in sorted(sizes):
        # Stop before the known text's LF, with enough at hand to see the line end and whether more follows.
        while prefix.size + len(data) < size + 2 and (piece := next(pieces, None)) is not None:
            passed = min(len(data), size - 1 - prefix.size)
            prefix, data = prefix.followed_by(data[:passed]), data[passed:] + piece
        if prefix.size + len(data) <= size:
            return Comparison(starts, prefix.followed_by(data)[:2])
        passed = size - 1 - prefix.size
        prefix, data = prefix.followed_by(data[:passed]), data[passed:]
        line_end = next((end for end in (b"\n", b"\r\n") if data.startswith(end)), None)
        starts[size, isal_zlib.crc32(b"\n", prefix.crc)] = prefix.followed_by(line_end) if line_end else None
    return Comparison(starts, None)


def measure_alike(sources: list[Source], heads: dict[int, bytes], texts: Texts) -> dict[int, InputRecord]:
    """The records of the sources that another of the batch may repeat or continue."""
    alike = Counter(heads.values())

    def measure(source: Source) -> InputRecord:
        head, size, crc = heads[source.index], 0, 0
        for piece in [head] if len(head) < HEAD_SIZE else texts.whole(source):
            size, crc = size + len(piece), isal_zlib.crc32(piece, crc)
        return texts.record(source, head, size, crc)

    suspects = [source for source in sources if alike[head := heads[source.index]] > 1 or len(head) < HEAD_SIZE]
    records = map_sources(measure, suspects, texts.locate)
    return {source.index: record for source, record in zip(suspects, records, strict=True)}


def head_digests(head: bytes) -> tuple[str, str]:
    """Format 1 may have the digest of only the whole lines in the start."""
    return hex_digest(head), hex_digest(head[: head.rfind(b"\n") + 1])


def _row_crcs(rows: list[bytes]) -> tuple[int, ...]:
    crcs, count, text = [], _FEWEST_ROWS, b""
    while count <= len(rows) and len(text) < HEAD_SIZE // 2:
        if 2 * len(set(rows[:count])) <= count:  # rows that repeat within one text may well come again in the next
            return ()
        crcs.append(isal_zlib.crc32(text := b"\n".join(rows[:count])))
        count *= 2
    return tuple(crcs)


def _read_copy(copy: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    with copy:
        copy.seek(0)
        while data := copy.read(_READ_SIZE):
            yield data, len(data)
