"""Seeded inputs, read in tiny chunks and segments, beside the oracle. To fuzz: python tests/random_inputs.py SECONDS"""

import ctypes
import gzip
import json
import logging
import mmap
import random
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import catsplit
from catsplit.kernel.memory import MARGIN
from oracle import json_field, log_field, plain_split, split_lines
from outputs import categories_of, manifest_of, rejects_of

ATOMS = [b"a", b"b", b"7", b"Tea", b"longer than fifteen", "茶".encode(), b"\xff", b"\x01", b" ", b"\r", b"\r\n"]
ATOMS += [b'"', b'""', b"\\", b"\\\\", b"n", "\ufeff".encode(), "\u3000".encode(), b"x" * 61]
_libc = ctypes.CDLL(None)


def guarded(size):
    """As the kernel's `allocate`, but the next byte is in a page that may not be touched."""
    usable = -(-(size + MARGIN) // mmap.PAGESIZE) * mmap.PAGESIZE
    whole = np.frombuffer(mmap.mmap(-1, usable + mmap.PAGESIZE), np.uint8)
    assert _libc.mprotect(ctypes.c_void_p(whole.ctypes.data + usable), ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return whole[usable - size - MARGIN : usable]


def text(draw, atoms, most):
    return b"".join(draw.choices(atoms, k=draw.randint(0, most)))


def random_table(draw, rows):
    width, delimiter = draw.randint(1, 4), draw.choice([b"\t", b",", b"||", b"<=>", "，".encode(), b" "])
    keys = draw.sample(range(1, width + 1), draw.choice([1, 1, min(2, width)]))
    options = {
        "delimiter": delimiter,
        "quoting": draw.random() < 0.5,
        "escape": draw.random() < 0.4,
        "fields": draw.choice([width] * 4 + ["any"]),
        "key": keys,
        "keep_key": draw.random() < 0.3,
        "select": draw.sample(range(1, width + 1), draw.randint(1, width)) if draw.random() < 0.2 else None,
        "empty_key": draw.choice([None, "a", "\\1"]),
        "only": draw.choice([None] * 5 + [["k", "a", "茶"]]),
    }

    def value():
        wild = text(draw, [*ATOMS, delimiter, b"\n"], 6)
        quoted = b'"%b"' % draw.choice([wild.replace(b'"', b'""'), wild.replace(b"\\", b"\\\\").replace(b'"', b'\\"')])
        escaped = b"".join(b"\\" * (byte in b"\\\n" + delimiter) + bytes([byte]) for byte in wild)
        return draw.choice([text(draw, ATOMS[:6], 2), text(draw, ATOMS, 3), quoted, b" " + quoted, escaped])

    def row():
        if draw.random() < 0.1:
            return draw.choice([text(draw, [*ATOMS, delimiter, b"\n"], 8), draw.randbytes(2)])
        return delimiter.join(value() for _ in range(width))

    data = b"\n".join([delimiter.join([b"k"] * width), *(row() for _ in range(rows))])
    given = options | {"delimiter": delimiter.decode(), "header": False}
    return data, given, plain_split(data, **options)


def random_log(draw, rows):
    number = draw.randint(1, 4)
    data = b"\n".join([b"k k k k", *(text(draw, [*ATOMS, *[b" ", b"\t"] * 4], 12) for _ in range(rows))])
    return data, {"input_format": "log", "key": number}, split_lines(data, partial(log_field, number))


def random_json(draw, rows):
    scalars = [None, True, False, 0, -1.5e-30, 10**30, float("inf"), "", " tea ", 'a"\\/\n', "茶😀", "\ud800", "x" * 70]

    def value(depth):
        if depth > 2 or draw.random() < 0.4:
            return draw.choice(scalars)
        return [value(depth + 1) for _ in range(draw.randint(0, 2))] if draw.random() < 0.3 else members(depth + 1)

    def members(depth):
        names = draw.sample(["店", "键", "键x", "", 'a"'], draw.randint(0, 4))
        return {name: draw.choice(scalars) if name == "键" else value(depth) for name in names}

    def row():
        gaps = draw.choice([(",", ":"), (", ", ": "), (" ,\t", " : ")])
        line = json.dumps(members(0), ensure_ascii=draw.random() < 0.5, separators=gaps).encode(
            errors="backslashreplace"
        )
        if draw.random() < 0.3:  # damage it at an ASCII byte
            at = draw.choice([index for index, byte in enumerate(line) if byte < 0x80])
            line = (
                line[:at] + draw.choice([b"", b",", b'"', b"}", b"0", b"\\", b"e", b"\t", b"-", b"."]) + line[at + 1 :]
            )
        return b"" if isinstance(json_field(path, line), list | dict) else line

    path = draw.choice(["键", "店.键", "店.店.键"])
    data = b"\n".join(['{"键":1,"店":{"键":1,"店":{"键":1}}}'.encode(), *(row() for _ in range(rows))])
    return data, {"input_format": "jsonl", "key": path}, split_lines(data, partial(json_field, path))


def check_seed(seed, folder, rows=None, **engine):
    draw = random.Random(seed)
    data, options, expected = draw.choice([random_table] * 4 + [random_log, random_json])(
        draw, rows or draw.randint(0, 40)
    )
    path, out = folder / draw.choice(["in.txt", "in.txt", "in.txt.gz"]), folder / "out"
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    options |= {"max_file_size": draw.choice([None, None, 90]), "compress": draw.choice([None, None, "gzip"])}
    patches = {
        "input.pieces.CHUNK_SIZE": draw.choice([1, 7, 63, 64, 65, 200, 4096]),
        "input.pieces.ROW_START_WINDOW": draw.choice([1, 100, 10_000]),
        "jobs.split.splitter.SMALLEST_SEGMENT": draw.choice([30, 300, 30_000]),
        "jobs.split.splitter.SIZE_PER_CATEGORY": 1,
        "engines.in_process.memory_limit": lambda: draw.choice([6000, 3 << 20]),
    }
    patches |= {f"kernel.{module}.allocate": guarded for module in ("memory", "strings", "dictionary", "blocks")}
    with ExitStack() as stack:
        for name, value in {} if engine else patches.items():
            stack.enter_context(patch(f"catsplit.{name}", value))
        catsplit.split(path, out, max_rejects="100%", threads=draw.randint(1, 3), **options, **engine)
    counts = manifest_of(out)["rows"]
    assert rejects_of(out) == b"".join(
        b"%b\t%d\t%b\t%b\n" % (bytes(path), line, reason.encode(), row) for line, reason, row in expected.rejects
    )
    assert categories_of(out) == expected.categories
    assert (counts["written"], counts["skipped"]) == (expected.written, expected.skipped)


def check_seeds(seeds):
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            try:
                check_seed(seed, Path(folder))
            except Exception as error:
                error.add_note(f"with seed {seed}")
                raise


if __name__ == "__main__":
    logging.disable()
    first, deadline, done = random.randrange(10**9), time.monotonic() + float(sys.argv[1]), 0
    while time.monotonic() < deadline:
        check_seeds(range(first + done, first + (done := done + 100)))
    print(f"{done:,} inputs from seed {first} agree with the oracle")
