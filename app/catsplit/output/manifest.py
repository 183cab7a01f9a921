"""`_manifest.json`: what an output holds, and how it was made. It is checked once, when it is read."""

import base64
import re
from collections.abc import Collection, Sequence
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from catsplit.core.errors import OutputRefused
from catsplit.core.text import quoted, shown_path
from catsplit.formats import Column, Format
from catsplit.formats.json_lines import JsonLines
from catsplit.formats.keys import Key
from catsplit.formats.log import Log
from catsplit.formats.table import Table
from catsplit.storage import Storage
from catsplit.storage.local import file_sizes

FORMAT = 2
MANIFEST, SUCCESS = "_manifest.json", "_SUCCESS"

Keys = tuple[str, ...]  # a category: its value of each key

_LEAVES_THE_FOLDER = re.compile(r"/(?:\.\.)?/")


class RowCounts(Struct, frozen=True):
    read: int = 0
    written: int = 0
    rejected: int = 0
    skipped: int = 0

    def __add__(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(*map(sum, zip(*map(msgspec.structs.astuple, (self, other)), strict=True)))


class Timings(Struct, frozen=True):
    started: str = ""
    seconds: float = 0.0


class Checksum(Struct, frozen=True, gc=False):
    bytes: int  # as stored
    crc32: int  # of the unpacked text; for Parquet, of the stored bytes


class JobManifest(Struct, frozen=True, kw_only=True):
    """What every job records. Each job's subclass adds its own fields."""

    format: int = FORMAT
    job: str
    rows: RowCounts = RowCounts()
    rejects: dict[str, int] = {}  # by reason
    versions: dict[str, str] = {}
    timings: Timings = Timings()
    files: list[str] = []  # less those of a split's categories
    checksums: dict[str, Checksum] = {}  # files that were written in format 1 have none

    def listed_files(self) -> list[str]:
        return self.files

    def to_dict(self) -> dict[str, Any]:
        """The manifest as `json.load` would read it from its file."""
        return msgspec.json.decode(msgspec.json.encode(self))


class Category(Struct, frozen=True, omit_defaults=True):
    key: str  # several are joined with "/"
    rows: int
    bytes: int  # of text, before compression
    files: list[str]
    keys: Keys = ()  # only if there are several

    @classmethod
    def of(cls, keys: Keys, rows: int, size: int, files: list[str]) -> "Category":
        return cls("/".join(keys), rows, size, files, keys if len(keys) > 1 else ())

    @property
    def path(self) -> Keys:
        """Its value of each key."""
        return self.keys or (self.key,)


class InputRecord(Struct, frozen=True, omit_defaults=True):
    """An input of a split. Sizes and digests are of its text, after unpacking and decoding."""

    path: str
    bytes: int
    crc32: int
    head: str | None = None  # a digest of the first 4 kB; a mapper records none
    stamp: str | None = None
    encoding: str | None = None
    skip: int = 0  # bytes at its start whose rows came with another input
    empty_key: str | None = None  # only if a later batch changed that setting; "" stands for none
    row_crcs: tuple[int, ...] = ()  # of the first 4, 8, 16 and so on of the lines that it added, up to about 4 kB
    replacement: int = 0  # which --replace added it, counted from 1
    only: tuple[str, ...] | None = None  # of that --replace


class ParquetColumn(Struct, frozen=True):
    name: str
    field: Column  # of the input
    type: str = "string"


class SplitSettings(Struct, frozen=True, kw_only=True):
    format: Literal["text", "parquet"] = "text"
    layout: str = "hive"
    key_name: str = "cid"  # several are joined with "/"
    keep_key: bool = False
    max_file_size: int | None = None
    compress: str | None = None
    empty_key: str | None = None
    encoding: str | None = None  # of the first batch
    select: tuple[Column, ...] | None = None
    only: tuple[str, ...] | None = None  # of the last batch
    columns: tuple[ParquetColumn, ...] = ()  # of every Parquet file, in order


class StoredKey(Struct, frozen=True, omit_defaults=True):
    field: Column
    pattern: str | None = None


class StoredDialect(Struct, frozen=True, kw_only=True):
    """How the input was read. All but `format` and the keys describe a table."""

    format: str = Table.name
    delimiter: str = ""
    quoting: bool = False
    escape: bool = False
    fields: int = 0
    ragged: bool = False
    key: Column  # the first key's field
    keys: tuple[StoredKey, ...] = ()  # format 1 has only `key`
    header_base64: tuple[str | None, ...] = ()  # a header need not be UTF-8, and JSON must be

    @classmethod
    def of(cls, format: Format, keys: Sequence[Key]) -> "StoredDialect":
        stored = cls(format=format.name, key=keys[0].column, keys=tuple(StoredKey(k.column, k.pattern) for k in keys))
        if not isinstance(format, Table):
            return stored
        return msgspec.structs.replace(
            stored,
            delimiter=format.delimiter.decode(),
            quoting=format.quoting,
            escape=format.escaping,
            fields=format.fields,
            ragged=format.is_ragged,
            header_base64=tuple(None if name is None else base64.b64encode(name).decode() for name in format.header),
        )

    def to_format(self) -> Format:
        if self.format != Table.name:
            return JsonLines() if self.format == JsonLines.name else Log()
        header = tuple(None if name is None else base64.b64decode(name) for name in self.header_base64)
        return Table(self.delimiter.encode(), self.quoting, self.escape, self.fields, self.ragged, header)

    def to_keys(self) -> tuple[Key, ...]:
        return tuple(Key(key.field, key.pattern) for key in self.keys) or (Key(self.key),)


class SplitManifest(JobManifest, frozen=True, kw_only=True):
    job: str = "split"
    settings: SplitSettings
    dialect: StoredDialect | None  # None if no input had a row
    inputs: list[InputRecord]
    categories: list[Category]

    def listed_files(self) -> list[str]:
        return [*self.files, *(name for category in self.categories for name in category.files)]


Kind = TypeVar("Kind", bound=JobManifest)


class _Preamble(Struct):
    """The fields that manifests of every format number have."""

    format: int
    job: str
    versions: dict[str, str]


def encode_manifest(manifest: JobManifest) -> bytes:
    """One line for each category, input and checksum, so that grep works on it."""

    def line(value: object) -> bytes:
        return msgspec.json.format(msgspec.json.encode(value), indent=0)

    def lines(name: str, value: Any) -> bytes:
        if value and isinstance(value, list):
            if isinstance(value[0], Struct):  # a quote and a letter follow a brace nowhere inside a string
                return b"[\n  %b\n ]" % re.sub(rb'\}, \{"(?=\w)', b'},\n  {"', line(value)[1:-1])
            return b"[\n  %b\n ]" % b",\n  ".join(map(line, value))
        if value and name == "checksums":
            entry = b'%b: {"bytes": %d, "crc32": %d}'
            entries = [entry % (msgspec.json.encode(file), sums.bytes, sums.crc32) for file, sums in value.items()]
            return b"{\n  %b\n }" % b",\n  ".join(entries)
        return line(value)

    fields = msgspec.structs.asdict(manifest)
    in_order = sorted(fields, key=lambda name: name == "checksums")  # the longest goes last
    return b"{\n%b\n}\n" % b",\n".join(b" %b: %b" % (line(name), lines(name, fields[name])) for name in in_order)


def read_manifest_text(storage: Storage, folder: str) -> bytes:
    """The bytes of the folder's manifest, or no bytes if it has none."""
    if not storage.stat(path := f"{folder}/{MANIFEST}"):
        return b""
    with storage.open(path) as file:
        return file.read()


def decode_manifest(text: bytes, folder: str, job: str, kind: type[Kind]) -> Kind | None:
    """The manifest, or None if the text is not a valid one from catsplit's `job`."""
    try:
        manifest = msgspec.json.decode(text, type=kind) if job_of(text, folder) == job else None
    except (msgspec.DecodeError, UnicodeError):
        return None
    # Files are read and removed by these names.
    if manifest and any(_LEAVES_THE_FOLDER.search(f"/{name}/") for name in manifest.listed_files()):
        return None
    return manifest


def job_of(text: bytes, folder: str) -> str | None:
    """The job that wrote a manifest, or None if catsplit did not."""
    try:
        preamble = msgspec.json.decode(text, type=_Preamble)
    except (msgspec.DecodeError, UnicodeError):
        return None
    if "catsplit" not in preamble.versions:
        return None
    if preamble.format > FORMAT:
        raise OutputRefused(f"{shown_path(folder)} was written by a newer catsplit. Upgrade to use it.")
    return preamble.job


def find_damage(storage: Storage, folder: str, manifest: JobManifest, ignored: Collection[str] = ()) -> list[str]:
    """A phrase for each listed file that is missing or has another size, such as "has lost 'a.txt'"."""
    names = [name for name in manifest.listed_files() if name not in ignored]
    sizes, checksums, damage = file_sizes(storage, folder, names), manifest.checksums, []
    for name in names:
        if name not in sizes:
            damage.append(f"has lost {quoted(name, 80)}")
        elif name in checksums and sizes[name] != checksums[name].bytes:
            damage.append(_resized([name], sizes[name], checksums[name].bytes))
    if isinstance(manifest, SplitManifest) and not manifest.settings.compress:
        # Format 1 has only the size of each whole category.
        for category in (category for category in manifest.categories if category.files[0] not in checksums):
            files = category.files
            if all(name in sizes for name in files) and (size := sum(sizes[name] for name in files)) != category.bytes:
                damage.append(_resized(files, size, category.bytes))
    return damage


def _resized(names: list[str], size: int, expected: int) -> str:
    what = quoted(names[0], 80) + " and its later parts" * (len(names) > 1)
    return f"has {size:,} bytes in {what}, where catsplit wrote {expected:,}"
