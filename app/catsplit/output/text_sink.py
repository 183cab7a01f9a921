"""A split's text files: a header at the top of each, a cap on its size, and gzip."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from isal import isal_zlib

from catsplit.kernel.blocks import Blocks, Partitioner, add_to_totals, write_blocks
from catsplit.kernel.memory import Ints, grown
from catsplit.kernel.rows import Syntax, index_text
from catsplit.kernel.strings import Strings
from catsplit.output.manifest import Keys
from catsplit.output.names import Naming
from catsplit.output.sink import PartCutter, create_parts, staged_path
from catsplit.output.staged import StagedCategory, StagedFile
from catsplit.storage.local import append_to

_GZIP = 16 + isal_zlib.MAX_WBITS
_CLOSED = -1


@dataclass(frozen=True)
class TextSink:
    naming: Naming
    syntax: Syntax
    header: bytes = b""
    max_size: int | None = None  # of a part, with its header and before compression

    @property
    def part_size(self) -> int | None:
        return self.max_size and max(self.max_size - len(self.header), 1)

    def partitioner(self, expected_size: int) -> Partitioner:
        return Partitioner(expected_size)

    def row_ends(self, block: memoryview) -> Ints:
        return index_text(block, self.syntax).starts[1:]

    def open(self, staging: str, keys: Sequence[Keys], most_open: int) -> "TextWriter":
        return TextWriter(self, staging, keys, most_open)


class TextWriter:
    """Appends blocks to staged local files. It serves one thread at a time, and each category has one writer.

    Up to `most_open` files stay open, first come first served: large categories tend to come first.
    """

    def __init__(self, sink: TextSink, staging: str, keys: Sequence[Keys], most_open: int) -> None:
        """`keys` are by category."""
        self._sink, self._staging, self._keys, self._free_descriptors = sink, staging, keys, most_open
        self._cutter = PartCutter(sink) if sink.max_size else None
        self._parts: dict[int, list[int]] = {}  # the numbers of each category's files
        self._last_parts: dict[int, int] = {}
        # By file:
        self._paths: list[str] = []
        self._descriptors: Ints = np.zeros(0, np.int32)
        self._totals: Ints = np.zeros((0, 3), np.int64)  # rows, bytes of text, and their CRC-32
        self._stored_sizes: Ints = np.zeros(0, np.int64)

    def write(self, blocks: Blocks) -> None:
        if self._cutter:
            for category, rows, block in blocks.each():
                for opens_part, piece in self._cutter.cut(category, block):
                    if opens_part:
                        self._create([category])
                    self._append(np.array([self._last_parts[category]], np.int32), [rows], Strings.of([piece]))
                    rows = 0
            return
        categories = blocks.categories.tolist()
        if new := sorted(set(categories).difference(self._last_parts)):
            self._create(new)
        self._append(np.array([*map(self._last_parts.__getitem__, categories)], np.int32), blocks.rows, blocks.texts)

    def close(self) -> None:
        for file in np.flatnonzero(self._descriptors != _CLOSED).tolist():
            self._close(file)

    def staged(self) -> Iterator[StagedCategory]:
        totals, stored_sizes, is_gzip = self._totals.tolist(), self._stored_sizes.tolist(), self._sink.naming.compress
        for category, parts in self._parts.items():
            files = [
                StagedFile(
                    self._paths[file],
                    stored_sizes[file],
                    totals[file][1],
                    totals[file][2],
                    "gzip" if is_gzip else "text",
                )
                for file in parts
            ]
            size = sum(totals[file][1] for file in parts) - len(parts) * len(self._sink.header)
            yield StagedCategory(self._keys[category], sum(totals[file][0] for file in parts), size, files)

    def stop(self) -> None:
        """No call takes long."""

    def _create(self, categories: list[int]) -> None:
        """Start the first part of each, or the next part of one."""
        first, count = len(self._paths), len(self._paths) + len(categories)
        self._descriptors = grown(self._descriptors, count, _CLOSED)
        self._totals, self._stored_sizes = grown(self._totals, count), grown(self._stored_sizes, count)
        for file, category in enumerate(categories, first):
            parts = self._parts.setdefault(category, [])
            self._paths.append(staged_path(self._sink.naming, self._keys[category], len(parts)))
            if parts:
                self._close(parts[-1])
            parts.append(file)
            self._last_parts[category] = file
        kept_open = self._descriptors[first:count][: max(self._free_descriptors, 0)]
        self._free_descriptors -= len(kept_open)
        create_parts(self._staging, self._paths[first:], len(parts) == 1, kept_open)
        if self._sink.header:
            headers = Strings.of([self._sink.header] * len(categories))
            self._append(np.arange(first, count, dtype=np.int32), [0] * len(categories), headers)

    def _append(self, files: Ints, rows: Ints | list[int], texts: Strings) -> None:
        add_to_totals(texts, np.asarray(rows, np.int32), files, self._totals)
        if self._sink.naming.compress:  # readers take a file's gzip members for one stream
            texts = Strings.of([isal_zlib.compress(text, wbits=_GZIP) for text in texts.views()])
        np.add.at(self._stored_sizes, files, np.diff(texts.offsets).astype(np.int64))
        descriptors = self._descriptors.take(files)
        write_blocks(texts, descriptors)
        for block in np.flatnonzero(descriptors == _CLOSED).tolist():
            text = texts.data.data[texts.offsets[block] : texts.offsets[block + 1]]
            append_to(f"{self._staging}/{self._paths[files[block]]}", text)

    def _close(self, file: int) -> None:
        if (descriptor := self._descriptors[file]) != _CLOSED:
            self._descriptors[file] = _CLOSED
            self._free_descriptors += 1
            os.close(descriptor)
