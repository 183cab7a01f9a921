"""The names of a split's files.

While a run writes, a category goes by a token that depends on its key alone, since no task knows the other keys.
The last step knows them all, and gives each a readable name that no other has, even on a disk that ignores case.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count

from catsplit.core.blocks import REJECTS_KEY
from catsplit.core.errors import UsageError
from catsplit.core.text import quoted

LAYOUTS = ("hive", "flat")
REJECTS = "_rejects"
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_NAME_LIMIT = 255
_PLAIN_KEY = re.compile(rb"[a-z0-9]{1,32}")
_UNSAFE = re.compile(
    r"""[\x00-\x1f\x7f"#%'*/:<=>?\[\\\]^{|}]"""
    r"|^[._]"  # hidden from readers
    r"|\.\Z|^(?=(?i:con|prn|aux|nul|com\d|lpt\d)(?:\.|\Z))."  # barred on Windows
    r"|^(?=(?i:null)\Z)."  # DuckDB's null
    r"|\.(?=_COPYING_\Z)"  # Hadoop's mark on an unfinished file
)


def token(key: bytes) -> str:
    """No final name starts with `_`, so a token is never in the way of another key's name."""
    if _PLAIN_KEY.fullmatch(key):
        return key.decode()
    return REJECTS if key == REJECTS_KEY else "_" + hashlib.blake2b(key, digest_size=16).hexdigest()


def part_token(token: str, part: int) -> str:
    return f"_{part}.{token}" if part else token


def part_name(number: int) -> str:
    """These sort as their numbers do."""
    return f"part-{number:05}" if number < 100_000 else f"part-x{number:012}"


@dataclass(frozen=True)
class Naming:
    layout: str = "hive"
    key_name: str = "cid"
    in_parts: bool = False
    compress: str | None = None

    def __post_init__(self) -> None:
        if self.layout not in LAYOUTS:
            raise UsageError(f"--layout is hive or flat, not {quoted(self.layout)}.")
        if self.compress not in (None, "gzip"):
            raise UsageError(f"--compress takes gzip, not {quoted(str(self.compress))}.")
        if not re.fullmatch(r"[^\W_][\w-]{0,39}", self.key_name):
            raise UsageError("--key-name takes up to 40 letters, digits, '_' and '-', and starts with a letter.")

    def path(self, name: str, part: int) -> str:
        extension = ".txt.gz" if self.compress else ".txt"
        if self.layout == "hive":
            return f"{self.key_name}={name}/{part_name(part)}{extension}"
        return f"{name}.{part_name(part)}{extension}" if self.in_parts else name + extension

    def name_in(self, hive_path: str) -> str:
        return hive_path.partition("/")[0].removeprefix(f"{self.key_name}=")

    def assign(self, keys: Iterable[str], given: dict[str, str]) -> dict[str, str]:
        """A name for each of the distinct keys. Those that an earlier run has `given` stay."""
        room = _NAME_LIMIT - len(self.path("", 100_000).partition("/")[0].encode())
        names, taken = dict(given), set(map(_folded, given.values()))
        # Of `Tea` and `tea`, the second keeps its spelling.
        for key in sorted(sorted(key for key in keys if key not in given), key=lambda key: key != _folded(key)):
            for name in _candidates(key, room):
                if len(name.encode()) <= room and (folded := _folded(name)) not in taken:
                    names[key] = name
                    taken.add(folded)
                    break
        return names


def _candidates(key: str, room: int) -> Iterator[str]:
    plain = _UNSAFE.sub(_escape, key)
    if key != HIVE_NULL:
        yield plain
        # Readers decode these to the key. Spark garbles any escape of a byte that is not ASCII.
        for letters in ("[A-Z]", "[a-z]", "[ -~]"):
            yield re.sub(f"{_UNSAFE.pattern}|{letters}", _escape, key)
    stem = re.sub("%.?$", "", plain.encode()[: room - 17].decode(errors="ignore"))
    for attempt in count():
        yield f"{stem}~{hashlib.blake2b(f'{attempt}{key}'.encode(), digest_size=8).hexdigest()}"


def _escape(match: re.Match[str]) -> str:
    return f"%{ord(match[0]):02X}"


def _folded(name: str) -> str:
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).upper().casefold())
