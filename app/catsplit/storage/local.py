"""The local disk."""

import fcntl
import glob
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import BinaryIO

from catsplit.storage import Entry, Item, Result, Storage

APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT
PIPE_SIZE = 1 << 20

_THREADS, _FOLDERS_AT_A_TIME = 4, 64


class LocalStorage:
    is_local = True

    def resolve(self, path: str) -> str:
        return os.path.realpath(path)

    def stat(self, path: str) -> Entry | None:
        try:
            return _entry(path)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def children(self, folder: str) -> list[Entry]:
        paths = (os.path.join(folder, name) for name in os.listdir(folder))
        # A dangling link stays in the list, so that reading it fails aloud.
        return [self.stat(path) or Entry(path, False, 0, "") for path in paths]

    def glob(self, pattern: str) -> list[Entry]:
        """As in Hadoop, `{a,b}` stands for either."""
        if choice := re.search(r"\{([^{}]*,[^{}]*)\}", pattern):
            before, after = pattern[: choice.start()], pattern[choice.end() :]
            return [entry for each in choice[1].split(",") for entry in self.glob(before + each + after)]
        return [_entry(path) for path in glob.glob(pattern, recursive=True)]

    def files_under(self, folder: str, skip: tuple[str, ...] = ()) -> Iterator[tuple[str, int]]:
        with os.scandir(folder) as entries:
            found = [entry for entry in entries if entry.name not in skip]
        for entry in found:
            if entry.is_dir(follow_symlinks=False):
                yield from ((f"{entry.name}/{name}", size) for name, size in self.files_under(entry.path))
            else:
                yield entry.name, entry.stat(follow_symlinks=False).st_size

    def open(self, path: str) -> BinaryIO:
        return open(path, "rb")

    def create(self, path: str) -> BinaryIO:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return open(path, "wb")

    def move(self, source: str, target: str) -> None:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.replace(source, target)

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            if stat.S_ISDIR(os.lstat(path).st_mode):
                _remove_folder(path)
            else:
                os.unlink(path)

    def remove_if_empty(self, folder: str) -> None:
        with suppress(OSError):
            os.rmdir(folder)

    def map(self, call: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(map(call, items))


def append_to(path: str, data: memoryview) -> None:
    """With three system calls, where `open` makes seven."""
    descriptor = os.open(path, APPEND, 0o666)
    try:
        while data:
            data = data[os.write(descriptor, data) :]
    finally:
        os.close(descriptor)


def enlarge_pipe(descriptor: int) -> bool:
    """With the usual 64 kB, the two ends mostly wait for each other. Returns whether it worked."""
    with suppress(AttributeError, OSError):  # only Linux can, and up to a limit for each user
        return bool(fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, PIPE_SIZE))
    return False


def file_sizes(storage: Storage, folder: str, names: Iterable[str]) -> dict[str, int]:
    """The size of each of these files that exists. Remote storage is listed in bulk, so it may give others too."""
    if not storage.is_local:
        return dict(storage.files_under(folder)) if storage.stat(folder) else {}
    sizes = {}
    with open_folder(folder) as descriptor:
        for name in names:
            try:
                sizes[name] = os.stat(name, dir_fd=descriptor).st_size
            except (FileNotFoundError, NotADirectoryError):
                continue
    return sizes


@contextmanager
def open_folder(folder: str, parent: int | None = None) -> Iterator[int]:
    """Calls relative to a descriptor are faster, since they look up fewer names. Within `parent`, links are refused."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | (0 if parent is None else os.O_NOFOLLOW), dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def list_folder(descriptor: int) -> tuple[list[str], list[str]]:
    """The names of its folders, and of all else. Links are not followed."""
    folders, files = list[str](), list[str]()
    with os.scandir(descriptor) as entries:
        for entry in entries:
            (folders if entry.is_dir(follow_symlinks=False) else files).append(entry.name)
    return folders, files


def for_each_folder(call: Callable[[str], None], names: list[str]) -> None:
    """Call it for each name, in threads if there are many: making and removing folders mostly waits for the disk."""

    def call_for_batch(start: int) -> None:
        for name in names[start : start + _FOLDERS_AT_A_TIME]:
            call(name)

    if len(names) <= _FOLDERS_AT_A_TIME:
        return call_for_batch(0)
    threads = ThreadPoolExecutor(_THREADS)
    try:
        list(threads.map(call_for_batch, range(0, len(names), _FOLDERS_AT_A_TIME)))
    finally:
        threads.shutdown(cancel_futures=True)


def _remove_folder(path: str, parent: int | None = None) -> None:
    """Like `shutil.rmtree`, but faster for many folders, and it also removes the user's read-only ones."""
    with suppress(FileNotFoundError):
        with open_folder(path, parent) as descriptor:
            if not os.fstat(descriptor).st_mode & stat.S_IWUSR:
                with suppress(PermissionError):
                    os.chmod(descriptor, stat.S_IRWXU)
            folders, files = list_folder(descriptor)
            for name in files:
                with suppress(FileNotFoundError):
                    os.unlink(name, dir_fd=descriptor)
            for_each_folder(lambda name: _remove_folder(name, descriptor), folders)
        os.rmdir(path, dir_fd=parent)


def _entry(path: str) -> Entry:
    found = os.stat(path)
    size = found.st_size if stat.S_ISREG(found.st_mode) else None
    # Unlike the modification time, the change time cannot be set back.
    return Entry(path, stat.S_ISDIR(found.st_mode), size, f"{found.st_size}-{found.st_ctime_ns}")


LOCAL = LocalStorage()
