"""Files as records for Spark's text writer.

The writer ends each record with LF. Text is therefore cut at line ends; any other file is written as Base64, and the
driver decodes it.
"""

import base64
import hashlib
from collections.abc import Iterable, Iterator
from functools import partial

from catsplit.jobs.streaming.tasks import Lines, SideFile
from catsplit.output.parts import Staged
from catsplit.output.publish import Publication

SCHEMA = "file string, position long, block binary"
Record = tuple[str, int, bytes]

_TEXT, _BASE64 = "text-", "base64-"
_PIECE_SIZE = 1 << 20


def as_records(product: Lines | SideFile, positions: Iterator[int]) -> Iterator[Record]:
    token = _token(product.name)
    if isinstance(product, Lines):
        yield _TEXT + token, next(positions), bytes(product.data[:-1])
        return
    with open(product.path, "rb") as file:
        pieces = partial(iter, lambda: file.read(_PIECE_SIZE) + file.readline(_PIECE_SIZE), b"")
        is_text = all(piece.endswith(b"\n") for piece in pieces())
        file.seek(0)
        for piece in pieces():
            kind, block = (_TEXT, piece[:-1]) if is_text else (_BASE64, base64.b64encode(piece))
            yield kind + token, next(positions), block


def collect_files(target: Publication, folder: str, written: Staged, names: Iterable[str]) -> None:
    """Give their names to the files that Spark wrote in a folder of the staging area, and remove that folder."""
    storage = target.storage

    def collect(name: str) -> None:
        if part := written.get(_TEXT + _token(name)):
            storage.move(f"{folder}/{part.path}", f"{target.staging}/{name}")
        elif part := written.get(_BASE64 + _token(name)):
            with storage.open(f"{folder}/{part.path}") as encoded, storage.create(f"{target.staging}/{name}") as file:
                rest = b""
                while data := encoded.read(4 * _PIECE_SIZE):  # remote storage is slow at reading by the line
                    *lines, rest = (rest + data).split(b"\n")
                    file.writelines(map(base64.b64decode, lines))

    storage.map(collect, names)
    storage.remove(folder)


def _token(name: str) -> str:
    return hashlib.blake2b(name.encode(), digest_size=16).hexdigest()
