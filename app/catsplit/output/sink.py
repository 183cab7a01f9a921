"""A sink turns a split's blocks into files of one format. Each is one module here."""

import os
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from catsplit.kernel.blocks import Blocks, Partitioner, create_files
from catsplit.kernel.memory import Ints
from catsplit.kernel.strings import Strings
from catsplit.output.manifest import Keys
from catsplit.output.names import Naming, token
from catsplit.output.staged import StagedCategory
from catsplit.storage.local import APPEND

_NO_DESCRIPTORS = np.zeros(0, np.int32)


class Writer(Protocol):
    """Stages local files. It serves one thread at a time, and each category has one writer."""

    def write(self, blocks: Blocks) -> None: ...

    def staged(self) -> Iterator[StagedCategory]:
        """Completes each category's files, after the last block."""

    def stop(self) -> None:
        """Called from another thread when the run has failed, so that a long call ends early."""

    def close(self) -> None: ...


class Sink(Protocol):
    """It is sent to Spark's tasks, so it holds only settings."""

    @property
    def naming(self) -> Naming: ...

    @property
    def header(self) -> bytes:
        """What stands before the rows in every file."""

    @property
    def part_size(self) -> int | None:
        """How many bytes of blocks a file takes, if there is a cap."""

    def partitioner(self, expected_size: int) -> Partitioner:
        """It turns the input's rows into this sink's blocks, in which each row ends in LF."""

    def row_ends(self, block: memoryview) -> Ints: ...

    def open(self, staging: str, keys: Sequence[Keys], most_open: int) -> Writer:
        """`keys` are by category. The writer keeps at most `most_open` of their files open."""


class PartCutter:
    """Cuts each category into parts at row ends. It takes a category's blocks in order."""

    def __init__(self, sink: Sink) -> None:
        self._sink, self._room = sink, 1 << 62 if sink.part_size is None else sink.part_size
        self._filled: dict[object, int] = {}  # the bytes of rows in each category's last part

    def cut(self, category: object, block: memoryview) -> Iterator[tuple[bool, memoryview]]:
        """The block in pieces, and for each whether it opens a part."""
        start, filled, row_ends = 0, self._filled.get(category, 0), None
        while start < len(block):
            end = len(block)
            if (limit := start + self._room - filled) < end:
                row_ends = self._sink.row_ends(block) if row_ends is None else row_ends
                done, fitting = np.searchsorted(row_ends, [start, limit], "right")
                if fitting <= done and filled:
                    filled = 0
                    continue
                end = int(row_ends[max(fitting - 1, done)])  # a row above the cap gets a part to itself
            yield not filled, block[start:end]
            filled, start = filled + end - start, end
        self._filled[category] = filled


def staged_path(naming: Naming, keys: Keys, part: int) -> str:
    return naming.path("/".join([token((key,)) for key in keys]), part)


def create_parts(staging: str, paths: list[str], are_first: bool, descriptors: Ints = _NO_DESCRIPTORS) -> None:
    """Make the folders of first parts, and open as many of the files as `descriptors` holds."""
    has_new_folders, done = are_first and "/" in paths[0], 0
    names = Strings.of([os.fsencode(f"{staging}/{path}\0") for path in paths])
    while (done := create_files(*names, has_new_folders, done, descriptors)) < len(paths):
        # This raises the error, unless only the parent of a nested key was missing.
        os.makedirs(os.path.dirname(path := f"{staging}/{paths[done]}"), exist_ok=True)
        if done < len(descriptors):
            descriptors[done] = os.open(path, APPEND, 0o666)
        done += 1
