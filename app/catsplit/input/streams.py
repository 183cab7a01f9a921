"""A source as a stream of text: decompressed, decoded, without its BOM, and with LF between its lines."""

import codecs
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from typing import BinaryIO

from catsplit.core.errors import InputError, UsageError
from catsplit.core.text import quoted
from catsplit.input import compression
from catsplit.input.line_ends import cr_to_lf
from catsplit.input.sources import STDIN, Source
from catsplit.storage import Storage
from catsplit.storage.local import enlarge_pipe

log = logging.getLogger("catsplit.input")

# Some bytes, and how many stored bytes they came from.
Stretches = Iterator[tuple[bytes, int]]

DECOMPRESSORS: dict[str, Callable[[BinaryIO, int], Iterator[bytes]]] = {
    ".gz": compression.read_gzip,
    ".bz2": compression.read_bzip2,
    ".xz": compression.read_xz,
    ".zst": compression.read_zstd,
    ".deflate": compression.read_deflate,
    ".snappy": compression.read_snappy,
    ".lz4": compression.read_lz4,
}

# How each starts. A signature of letters alone could be a row's first field, so those take in the bytes that follow.
_NOT_TEXT = {
    rb"\x1f\x8b\x08": "gzip data. Give it a name that ends in .gz, or pipe it through zcat",
    rb"\x28\xb5\x2f\xfd": "zstd data. Give it a name that ends in .zst, or pipe it through zstdcat",
    rb"BZh[1-9]1AY&SY": "bzip2 data. Give it a name that ends in .bz2, or pipe it through bzcat",
    rb"\xfd7zXZ\0": "xz data. Give it a name that ends in .xz, or pipe it through xzcat",
    rb"\x04\x22\x4d\x18": "lz4 data. Give it a name that ends in .lz4, or pipe it through lz4cat",
    rb"\xff\x06\0\0sNaPpY|\x82SNAPPY\0": "Snappy data, but not as Hadoop writes it. Unpack it first",
    rb".{257}ustar(\x0000|  \0)": "a tar archive. Unpack it, or pipe it through tar -xO",
    rb"PK\x03\x04.*(xl/|\[Content_Types\]\.xml|opendocument)": "a spreadsheet (xlsx or the like). Save it as CSV",
    rb"PK(\x03\x04|\x05\x06)": "a zip archive. Unpack it, or pipe it through unzip -p",
    rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07": "a 7z or RAR archive. Unpack it first",
    rb"\xd0\xcf\x11\xe0": "a spreadsheet (xls or the like). Save it as CSV",
    rb"PAR1\x15": "a Parquet file. Export it as delimited text",
    rb"ORC.{0,16}\0": "an ORC file. Export it as delimited text",
    rb"Obj\x01.*avro\.": "an Avro file. Export it as delimited text",
    rb"SEQ[\x04-\x06]": "a Hadoop SequenceFile. Pipe it through hadoop fs -text",
    rb"ARROW1\0\0": "an Arrow file. Export it as delimited text",
    rb"SQLite format 3\0": "an SQLite database. Export a table as delimited text",
}
_SIGNATURES = {re.compile(pattern, re.DOTALL): advice for pattern, advice in _NOT_TEXT.items()}
_SIGNATURE_SIZE = 512


def is_plain_file(source: Source, encoding: str | None) -> bool:
    """Whether the stored bytes are the text, so that it can be read by byte range. Ask after `read_head`."""
    return bool(source.size) and not (encoding or source.cr_line_ends or source.suffix in DECOMPRESSORS)


def check_encoding(name: str | None) -> str | None:
    if name is None:
        return None
    try:
        "".encode(name)
    except LookupError:
        raise UsageError(f"--encoding {quoted(name)} is unknown. Try gb18030, utf-16 or cp1252.") from None
    return codecs.lookup(name).name


@contextmanager
def reading_errors(source: Source) -> Iterator[None]:
    try:
        yield
    except compression.DAMAGE as error:
        if strerror := getattr(error, "strerror", None):
            raise InputError(f"Cannot read {source.name}: {strerror}.") from error
        if source.suffix not in DECOMPRESSORS:
            raise
        if "not enough memory" in str(error):  # zstd's words
            raise MemoryError from error
        raise InputError(f"{source.name} is truncated, damaged or not a {source.suffix} file ({error}).") from error


def read_text(source: Source, storage: Storage, encoding: str | None, size: int) -> Stretches:
    return source.begun or as_text(_read_bytes(source, storage, size), source, encoding)


def as_text(stretches: Iterable[tuple[bytes, int]], source: Source, encoding: str | None) -> Stretches:
    rest = iter(stretches)
    start, stored = _take(rest, _SIGNATURE_SIZE)
    for signature, advice in _SIGNATURES.items():
        if signature.match(start, 0, _SIGNATURE_SIZE):
            raise InputError(f"{source.name} is {advice}.")
    if encoding:
        rest = decode(chain([(start, stored)], rest), source.name, encoding)
        start, stored = _take(rest, len(codecs.BOM_UTF8))
    text: Stretches = chain([(start.removeprefix(codecs.BOM_UTF8), stored)], rest)
    if source.size is None:
        text = warn_if_cut(text, source)
    yield from cr_to_lf(text, source.name) if source.cr_line_ends else text


def _take(stretches: Stretches, size: int) -> tuple[bytes, int]:
    """The first stretches as one, of at least `size` bytes if there are that many."""
    start, stored = b"", 0
    for data, more in stretches:
        start, stored = start + bytes(data), stored + more
        if len(start) >= size:
            break
    return start, stored


def _read_bytes(source: Source, storage: Storage, size: int) -> Stretches:
    with (
        reading_errors(source),
        nullcontext(sys.stdin.buffer) if source.path == STDIN else storage.open(source.path) as file,
    ):
        decompress = DECOMPRESSORS.get(source.suffix)
        if decompress and source.size == 0:
            raise EOFError("it is empty")
        if source.size is None:
            enlarge_pipe(file.fileno())
        before = 0
        for data in decompress(file, size) if decompress else iter(partial(file.read, size), b""):
            now = file.tell() if source.size else before + len(data)
            yield data, now - before
            before = now


def warn_if_cut(text: Stretches, source: Source) -> Stretches:
    last = b"\n"
    for stretch in text:
        last = stretch[0][-1:] or last
        yield stretch
    if last not in b"\r\n":
        log.warning("The last row of %s has no line end. If its writer died, the result is incomplete.", source.name)


def decode(
    stretches: Iterable[tuple[bytes, int]], name: str, encoding: str, lines_before: Callable[[], int] = int
) -> Stretches:
    """The text as UTF-8. `lines_before` counts the lines above the first stretch, for a message."""
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        for data, size in stretches:
            text = decoder.decode(data).encode()
            line += text.count(b"\n")
            yield text, size
        yield decoder.decode(b"", final=True).encode(), 0
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].decode(error.encoding, "ignore").count("\n")
        raise InputError(
            f"Line {lines_before() + line:,} of {name} is not {encoding} text. "
            "Check --encoding; gb18030 covers more than gbk, and utf-16-le needs no BOM."
        ) from error
