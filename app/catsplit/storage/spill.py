"""Keeping data on the local disk while a job runs, where it would not fit in memory."""

import os
import tempfile
import threading
from typing import IO, NamedTuple, Self

import numpy as np

from catsplit.kernel.blocks import read_blocks
from catsplit.kernel.memory import Ints, allocate
from catsplit.kernel.strings import Strings


class Extent(NamedTuple):
    offset: int
    size: int


class SpillFile:
    """Threads append pieces of data and read them back in any order. The caller keeps each piece's extent."""

    def __init__(self, file: IO[bytes]) -> None:
        """For a file that another process will read, pass one that has a name."""
        self._file, self._lock = file, threading.Lock()

    @classmethod
    def unnamed(cls, folder: str | None = None) -> Self:
        """A file that cannot outlive this process, however that ends."""
        return cls(tempfile.TemporaryFile(dir=folder))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def append(self, data: bytes | memoryview) -> Extent:
        with self._lock:
            extent = Extent(self._file.tell(), self._file.write(data))
            self._file.flush()
        return extent

    def read_all(self, extents: Ints) -> Strings:
        """From rows of an offset and a size. In Python, each of many short reads would wait for the GIL."""
        offsets = np.append(0, extents[:, 1].cumsum()).astype(np.int32)
        data = allocate(offsets[-1])
        for block in range(read_blocks(self._file.fileno(), extents, data, offsets), len(extents)):
            data.data[offsets[block] : offsets[block + 1]] = self.read(*extents[block])  # or it raises the error
        return Strings(data, offsets)

    def read(self, offset: int, size: int) -> bytes:
        pieces = []
        while size:  # one call reads at most 2 GB
            if not (piece := os.pread(self._file.fileno(), size, offset)):
                raise OSError("A temporary file was cut short while the job ran.")
            pieces.append(piece)
            offset, size = offset + len(piece), size - len(piece)
        return b"".join(pieces)
