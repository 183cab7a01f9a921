"""The names of a split's files.

While a run writes, a category goes by a token that depends on its key alone, since no task knows the other keys.
The last step knows them all, and gives each a readable name that no other has, even on a disk that ignores case.
"""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count

from catsplit.core.errors import UsageError
from catsplit.core.text import hex_digest, quoted
from catsplit.output.manifest import Keys

LAYOUTS = ("hive", "flat")
REJECTS = "_rejects"
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_NAME_LIMIT = 255
_PLAIN_KEY = re.compile(r"(?!null\Z)[a-z0-9][a-z0-9-]{0,31}")
_ESCAPED_BY_SPARK = r"""[\x00-\x1f\x7f"#%'*/:=?\[\\\]^{]"""
_MISREAD = r"^(?=(?i:null)\Z).|\.(?=_COPYING_\Z)"  # DuckDB's null, and Hadoop's mark on an unfinished file
_HIDDEN = r"^[._]"
_BARRED_ON_WINDOWS = r"[<>|}]|\.\Z|^(?=(?i:con|prn|aux|nul|com\d|lpt\d)(?:\.|\Z))."
_UNSAFE = {
    "hive": re.compile(f"{_ESCAPED_BY_SPARK}|{_MISREAD}"),
    "flat": re.compile(f"{_ESCAPED_BY_SPARK}|{_MISREAD}|{_HIDDEN}|{_BARRED_ON_WINDOWS}"),
}
_KEY_NAME = re.compile(r"[^\W_][\w-]{0,39}")


def token(keys: Keys) -> str:
    """An ASCII name. Most keys are their own token and final name, so their files never move. Rejects have no keys."""
    if len(keys) == 1 and _PLAIN_KEY.fullmatch(keys[0]):
        return keys[0]
    return "_" + hex_digest(json.dumps(keys).encode()) if keys else REJECTS


@cache
def part_name(number: int) -> str:
    """A part file's name, less its extension. Names sort as their numbers do."""
    return f"part-{number:05}" if number < 100_000 else f"part-x{number:012}"


def rejects_file(number: int = 0) -> str:
    return f"{REJECTS}/{part_name(number)}.tsv"


def is_key_name(name: str) -> bool:
    return bool(_KEY_NAME.fullmatch(name))


@dataclass(frozen=True)
class Naming:
    """A category's name is its escaped keys, joined with "/"."""

    layout: str = "hive"
    key_names: tuple[str, ...] = ("cid",)
    in_parts: bool = False
    compress: str | None = None
    extension: str = ".txt"

    def __post_init__(self) -> None:
        if self.layout not in LAYOUTS:
            raise UsageError(f"--layout is hive or flat, not {quoted(self.layout)}.")
        if self.compress not in (None, "gzip"):
            raise UsageError(f"--compress takes gzip, not {quoted(str(self.compress))}.")
        if not all(map(is_key_name, self.key_names)):
            raise UsageError("--key-name takes up to 40 letters, digits, '_' and '-', and starts with a letter.")
        if len(self.key_names) > 1 and self.layout == "flat":
            raise UsageError("Several keys give nested folders, which --layout flat does not have. Drop it.")
        if len(set(map(_folded, self.key_names))) < len(self.key_names):
            raise UsageError("Two keys have the same name. Name each one, as in --key day=created.")

    def path(self, name: str, part: int) -> str:
        extension = self.extension + ".gz" * bool(self.compress)
        if len(self.key_names) == 1 and self.layout == "hive":  # the usual case, and several times as quick
            return f"{self.key_names[0]}={name}/{part_name(part)}{extension}"
        if self.layout == "flat":
            return f"{name}.{part_name(part)}{extension}" if self.in_parts else name + extension
        folders = "/".join(map("=".join, zip(self.key_names, name.split("/"), strict=True)))
        return f"{folders}/{part_name(part)}{extension}"

    def name_in(self, hive_path: str) -> str:
        return "/".join(folder.partition("=")[2] for folder in hive_path.split("/")[:-1])

    def assign(self, categories: Iterable[Keys], given: dict[Keys, str]) -> dict[Keys, str]:
        """A name for each of the distinct categories. Those that an earlier run has `given` stay."""
        names = dict.fromkeys([*given, *categories], "")
        for level, key_name in enumerate(self.key_names):
            around = f"{key_name}=" if self.layout == "hive" else self.path("", 100_000)
            siblings: dict[Keys, dict[str, str | None]] = defaultdict(dict)  # the folders in each parent, by key
            for keys in names:
                siblings[keys[:level]][keys[level]] = None
            for keys, name in given.items():
                siblings[keys[:level]][keys[level]] = name.split("/")[level]
            for folders in siblings.values():
                self._name_siblings(folders, _NAME_LIMIT - len(around.encode()))
            for keys in names:
                names[keys] += f"{'/' * bool(level)}{siblings[keys[:level]][keys[level]]}"
        return names

    def _name_siblings(self, names: dict[str, str | None], room: int) -> None:
        """Fill in the names that are None."""
        taken = {_folded(name) for name in names.values() if name}
        # Of `Tea` and `tea`, the second keeps its spelling.
        for key in sorted(sorted(key for key in names if not names[key]), key=lambda key: key != _folded(key)):
            for name in _candidates(key, room, _UNSAFE[self.layout]):
                if len(name.encode()) <= room and (folded := _folded(name)) not in taken:
                    names[key] = name
                    taken.add(folded)
                    break


def _candidates(key: str, room: int, unsafe: re.Pattern[str]) -> Iterator[str]:
    plain = unsafe.sub(_escape, key)
    if key != HIVE_NULL:
        yield plain
        # Readers decode these to the key. Spark garbles any escape of a byte that is not ASCII.
        for letters in ("[A-Z]", "[a-z]", "[ -~]"):
            yield re.sub(f"{unsafe.pattern}|{letters}", _escape, key)
    stem = re.sub("%.?$", "", plain.encode()[: room - 17].decode(errors="ignore"))
    for attempt in count():
        yield f"{stem}~{hex_digest(f'{attempt}{key}'.encode(), 8)}"


def _escape(match: re.Match[str]) -> str:
    return f"%{ord(match[0]):02X}"


def _folded(name: str) -> str:
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).upper().casefold())
