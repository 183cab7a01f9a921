"""From the paths that a user names to the files that are read, in order."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TypeVar

from catsplit.core.errors import InputError, UsageError
from catsplit.core.text import counted, format_size, shown_path
from catsplit.storage import Entry, Storage
from catsplit.storage.paths import is_within

log = logging.getLogger("catsplit.input")

STDIN = "-"
_UPLOADING = "._COPYING_"  # `hadoop fs -put` adds this to a name until the file is whole
Locate = Callable[[str], tuple[Storage, str]]
Result = TypeVar("Result")


@dataclass
class Source:
    index: int
    path: str
    size: int | None  # a pipe has none
    stamp: str
    is_local: bool
    above_header: int = 0  # bytes of text
    skip: int = 0  # bytes of text that an earlier --append has already added
    has_header: bool = True  # whether this file starts with the table's header, if the table has one
    cr_line_ends: bool = False  # its lines end in CR alone; `read_head` finds that out
    is_indivisible: bool = False  # a guess at where its rows start went wrong, so it is read as one stream
    begun: Iterator[tuple[bytes, int]] | None = None  # a pipe's text, kept after a look at its start

    @property
    def name(self) -> str:
        return "standard input" if self.path == STDIN else shown_path(self.path)

    @property
    def suffix(self) -> str:
        return os.path.splitext(self.path)[1].lower()


def find_sources(paths: Sequence[str], locate: Locate, output: str | None = None) -> list[Source]:
    """A file comes once however many folders, globs and links lead to it, unless `paths` itself repeats it.

    `output` is left out of any input folder that holds it.
    """
    if not paths:
        raise UsageError("Name at least one input: a file, a folder or a glob.")
    if paths.count(STDIN) > 1:
        raise UsageError("Standard input can be read only once: name '-' once.")
    if output:
        storage, output = locate(output)
        output = storage.resolve(output)
    sources: list[Source] = []
    were_named: dict[str, bool] = {}  # by each file's real path
    repeats = []
    for path in paths:
        if path == STDIN:
            sources.append(Source(len(sources), STDIN, None, "", True))
            continue
        storage, located = locate(path)
        try:
            files = [file for entry in _matches(storage, located) for file in _files(storage, entry, output)]
        except OSError as error:
            raise InputError(f"Cannot read {shown_path(error.filename or path)}: {error.strerror}.") from error
        for file in files:
            if file.path.endswith(_UPLOADING):
                raise _still_uploading(file.path)
            absolute = _absolute(file.path) if storage.is_local else file.path
            real = storage.resolve(absolute) if storage.is_local else absolute
            is_named = len(files) == 1 and _name(file.path) == _name(located)
            if real in were_named:
                if not (is_named and were_named[real]):
                    continue
                repeats.append(absolute)
            were_named[real] = is_named
            sources.append(Source(len(sources), absolute, file.size, file.stamp, storage.is_local))
    if repeats:
        log.warning("%s is named more than once, and is read each time", shown_path(repeats[0]))
    return sources


def map_sources(function: Callable[[Source], Result], sources: Sequence[Source], locate: Locate) -> list[Result]:
    """The function's result for each source. Remote storage runs several calls at a time."""
    return locate(sources[0].path)[0].map(function, sources) if sources else []


def describe(sources: Sequence[Source]) -> str:
    size = stored_size(sources)
    what = sources[0].name if len(sources) == 1 else counted(len(sources), "file")
    return what if size is None else f"{what} ({format_size(size)})"


def stored_size(sources: Sequence[Source]) -> int | None:
    """The sources' total size as stored, or None if a pipe is among them."""
    sizes = [source.size for source in sources if source.size is not None]
    return sum(sizes) if len(sizes) == len(sources) else None


def _matches(storage: Storage, path: str) -> list[Entry]:
    if entry := storage.stat(path):
        return [entry]
    if not re.search(r"[*?\[{]", path):
        if storage.stat(path + _UPLOADING):
            raise _still_uploading(path + _UPLOADING)
        raise InputError(f"The input {shown_path(path)} does not exist. Check the path.")
    if matches := sorted({entry for entry in storage.glob(path) if not _is_hidden_from(path, entry.path)}):
        # `**` matches a folder and what is in it.
        folders = {entry.path.rstrip("/") for entry in matches if entry.is_folder}
        return [entry for entry in matches if os.path.dirname(entry.path.rstrip("/")) not in folders]
    raise InputError(f"No file matches {shown_path(path)}. Check the pattern.")


def _files(storage: Storage, entry: Entry, output: str | None, parents: tuple[str, ...] = ()) -> list[Entry]:
    if not entry.is_folder:
        return [entry]
    resolved = storage.resolve(entry.path)
    is_own_output = output and parents and is_within(resolved, output) and not is_within(parents[0], output)
    if is_own_output or resolved in parents:  # the latter is a link that loops
        return []
    children = sorted(child for child in storage.children(entry.path) if not _is_hidden(child.path))
    return [file for child in children for file in _files(storage, child, output, (*parents, resolved))]


def _absolute(path: str) -> str:
    """A link keeps its own name, whose suffix tells its compression; `..` after a link is not undone by text."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder) if ".." in folder else os.path.abspath(folder), name)


def _still_uploading(path: str) -> InputError:
    return InputError(
        f"{shown_path(path)} is an upload that is still under way. Run again once it ends, or delete it if it failed."
    )


def _is_hidden_from(pattern: str, path: str) -> bool:
    """A wildcard matches `_SUCCESS` or `_temporary` only if the pattern spells out the leading `_` or `.`."""
    wanted = list(filter(_is_hidden, re.split(r"/\{?|,|\}(?=/|$)", pattern) + pattern.split("/")))
    hidden = filter(_is_hidden, path.split("/"))
    return any(not any(name == part or fnmatchcase(name, part) for part in wanted) for name in hidden)


def _is_hidden(path: str) -> bool:
    return _name(path).startswith(("_", "."))


def _name(path: str) -> str:
    return os.path.basename(path.rstrip("/"))
