"""Appending blocks to staged local files.

Each system call gives up the GIL, and Python between two calls makes other threads wait for it. So whatever can be
worked out for a whole batch is, before its first call.
"""

import errno
import os
import resource
from collections.abc import Iterable
from itertools import filterfalse, repeat
from typing import Self

from isal import isal_zlib

from catsplit.core.blocks import REJECTS_KEY, Blocks
from catsplit.output.names import Naming, part_token, token
from catsplit.output.parts import Parts, Staged, StagedPart

Part = tuple[bytes, int]  # a key, and the number of one of its files
Data = bytes | memoryview

_GZIP = 16 + isal_zlib.MAX_WBITS
_MOST_OPEN = 50_000
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT


class Appender:
    """Different keys may be appended from different threads.

    Files stay open as far as the process's limit allows, first come first served: large categories tend to come first.
    """

    def __init__(self, staging: str, naming: Naming, parts: Parts) -> None:
        self._parts, self._compress = parts, naming.compress
        # Most tokens are their key's final name, so most files never move.
        self._naming = Naming(naming.layout, compress=naming.compress)
        self._paths: dict[Part, str] = {}
        self._tokens: dict[str, str] = {}  # by path
        self._descriptors: dict[Part, int] = {}
        self._folder = os.open(staging, os.O_RDONLY)
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self.kept_open = min(_MOST_OPEN, _MOST_OPEN if limit < 0 else limit * 7 // 8 - 200 - len(os.listdir("/dev/fd")))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for descriptor in (self._folder, *self._descriptors.values()):
            os.close(descriptor)

    @property
    def staged(self) -> Staged:
        """With the sizes that the disk reports."""
        return {
            name: StagedPart(path, os.stat(path, dir_fd=self._folder).st_size) for path, name in self._tokens.items()
        }

    def append(self, batches: Iterable[Blocks]) -> None:
        for blocks in batches:
            if self._parts.max_size:
                placed = [((key, part), data) for key, block in blocks for part, data in self._parts.place(key, block)]
                parts, pieces = [part for part, _ in placed], [data for _, data in placed]
            else:
                parts, pieces = list(zip(blocks.keys.to_pylist(), repeat(0))), list(blocks.texts())
            new = list(dict.fromkeys(filterfalse(self._paths.__contains__, parts)))
            self._create(new)
            if self._parts.header and not self._parts.max_size:
                headed = [part for part in new if part[0] != REJECTS_KEY]
                self._write(headed, [self._parts.header] * len(headed))
            self._write(parts, pieces)

    def _create(self, parts: list[Part]) -> None:
        names = [part_token(token(key), number) for key, number in parts]
        paths = [self._naming.path(name, 0) for name in names]
        self._paths.update(zip(parts, paths, strict=True))
        self._tokens.update(zip(paths, names, strict=True))
        for folder in [path.rpartition("/")[0] for path in paths if "/" in path]:
            os.mkdir(folder, dir_fd=self._folder)
        for part, path in zip(parts, paths, strict=True):
            if len(self._descriptors) < self.kept_open:
                self._descriptors[part] = os.open(path, _APPEND, 0o666, dir_fd=self._folder)

    def _write(self, parts: list[Part], pieces: list[Data]) -> None:
        if self._compress:  # readers take a file's gzip members for one stream
            pieces = [isal_zlib.compress(data, wbits=_GZIP) for data in pieces]
        missing = sum(map(len, pieces))
        for part, descriptor, data in zip(parts, list(map(self._descriptors.get, parts)), pieces, strict=True):
            if descriptor is not None:
                missing -= os.write(descriptor, data)
                continue
            descriptor = os.open(self._paths[part], _APPEND, 0o666, dir_fd=self._folder)
            try:
                missing -= os.write(descriptor, data)
            finally:
                os.close(descriptor)
        if missing:  # a disk that fills up takes what fits, and reports no error
            raise OSError(errno.ENOSPC, "a write was cut short")
