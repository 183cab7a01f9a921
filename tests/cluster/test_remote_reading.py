"""Remote files give what local ones give."""

import bz2
import codecs
import gzip
import io
import random
import time
from pathlib import Path

import pyarrow as pa
import pytest

import catsplit
from catsplit import InputError, UsageError
from catsplit.engines.spark import internals
from catsplit.engines.spark.engine import SparkEngine
from catsplit.engines.spark.session import session_with

from .twin import dump

PACKERS = {".gz": gzip.compress, ".bz2": lambda data: bz2.compress(data, 1), ".zst": lambda data: zstd(data)}


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def test_files_as_people_save_them(on_each):
    rows = dump(300)
    files = {
        "plain.tsv": rows,
        "bom.tsv": codecs.BOM_UTF8 + rows,
        "two-boms.tsv": codecs.BOM_UTF8 * 2 + rows,
        "only-bom.tsv": codecs.BOM_UTF8,
        "crlf.tsv": rows.replace(b"\n", b"\r\n"),
        "lone-cr.tsv": rows + b"1\t2\tweb\tone\rtwo\n\n\t\t\t\n",
        "no-newline.tsv": rows[:-1],
        "gbk.tsv": rows.decode().encode("gbk"),
        "long.tsv": rows + b"".join(b"1\t2\tweb\t%s\n" % (b"x" * size) for size in (2039, 2040, 2041, 4088, 3 << 20)),
        "empty.tsv": b"",
        "day=1/茶 a+b%20 [1]{2}*?#,.tsv": rows,
        "_skipped": b"junk",
        "UPPER.GZ": gzip.compress(rows),
        **{f"packed{suffix}": pack(rows) + pack(codecs.BOM_UTF8 + rows[:-1]) for suffix, pack in PACKERS.items()},
    }
    for name, data in files.items():
        on_each.put(name, data)
    assert on_each.both("", "plain.tsv")["rows"]["rejected"] > 40


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "gb18030"])
def test_encodings(on_hdfs, encoding):
    text = dump(300).decode() + "1\t2\tweb\t上ਊ"  # bytes of these are LF in UTF-16
    on_hdfs.put("ended.tsv", f"{text}\r\n".encode(encoding))
    on_hdfs.put("open.tsv", text.encode(encoding))
    on_hdfs.put("packed.tsv.gz", gzip.compress(text.encode(encoding)))
    assert on_hdfs.both(encoding=encoding)["rows"]["read"] == 903


def test_quoted_csv_is_not_divided(on_hdfs):
    rows = b"".join(b'"%d",%d,"two\r\nlines, ""quoted"""\r\n' % (number % 3, number) for number in range(5000))
    on_hdfs.put("export.csv", codecs.BOM_UTF8 + b"label,id,title\r\n" + rows + b"short\r\n")
    assert on_hdfs.both()["rows"] == {"read": 5002, "written": 5000, "rejected": 1, "skipped": 1}


def test_a_title_above_the_header_fills_most_of_the_file(on_hdfs):
    on_hdfs.put("export.tsv", b"Exported " * 40 + b"\n" + b"Monday\n" + b"cid\tid\tsource\ttitle\n" + dump(9))
    assert on_hdfs.both(key="cid")["rows"]["written"] == 9


def test_many_blocks_and_ranges(on_hdfs, monkeypatch):
    """Short lines put a range's end on each byte of a row, CR and LF included."""
    rng = random.Random(1)
    rows = (rng.choice([b"%d\t\t\t%d\n", b"%d\t\t\t%d\r\n", b"%d\t\t\t%d\n\n"]) % (n % 3, n) for n in range(900))
    path = on_hdfs.put("dump.tsv", b"".join(rows) + dump(200))
    with open(on_hdfs.local_in / "dump.tsv", "rb") as file:
        on_hdfs.store.upload(file, path, block_size=2048)
    monkeypatch.setattr(SparkEngine, "cores", 30)
    assert on_hdfs.both()["rows"]["rejected"] == 2


@pytest.mark.parametrize("suffix", PACKERS)
@pytest.mark.parametrize("harm", ["cut", "second member spoilt"])
def test_a_damaged_archive_fails_the_run(on_hdfs, suffix, harm):
    """The harm is beyond what the driver samples, so an executor finds it."""
    first, second = PACKERS[suffix](dump(60_000)), PACKERS[suffix](dump(500))
    on_hdfs.put(f"dump{suffix}", first + (second[:-9] if harm == "cut" else b"junk" + second[4:]))
    with pytest.raises(InputError, match="truncated, damaged"):
        on_hdfs.remote()
    assert not on_hdfs.store.files(on_hdfs.out)


def test_globs(on_each):
    for number, name in enumerate(["a.tsv", "x/b.tsv", "x/y/c.tsv", "x/y/d.log", ".trash/e.tsv"]):
        on_each.put(name, dump(20, seed=number))
    assert on_each.both("**/*.tsv", "*/b.ts?")["rows"]["read"] == 60  # both lead to x/b.tsv


def test_paths_without_a_scheme_follow_the_default(on_hdfs):
    on_hdfs.put("dump.tsv", dump(200))
    session, relative = session_with(on_hdfs.spark, {"fs.defaultFS": on_hdfs.store.root}), on_hdfs.store.relative
    catsplit.split(f"/{relative(on_hdfs.inputs)}/dump.tsv", f"hdfs:///{relative(on_hdfs.out)}", spark=session)
    on_hdfs.local()
    on_hdfs.check()


def test_stores_mix(on_hdfs, s3, put, out):
    paths = [s3.write("/mixed/a.tsv", b"1\ta\n"), put("b.tsv", "1\tb\n"), on_hdfs.put("c.tsv", b"1\tc\n")]
    catsplit.split(paths, out, spark=on_hdfs.spark)
    assert (out / "cid=1/part-00000.txt").read_text() == "a\nb\nc\n"


def test_mistakes_in_the_input(on_hdfs):
    on_hdfs.put("_hidden.tsv", dump(20))
    on_hdfs.store.permit(on_hdfs.put("private.tsv", dump(20)), "600")
    on_hdfs.put("closed/dump.tsv", dump(20))
    on_hdfs.store.permit(f"{on_hdfs.inputs}/closed", "700")
    mistakes = {
        "absent.tsv": "does not exist",
        "private.tsv/below": "does not exist",
        "absent/*.tsv": "No file matches",
        "_hidden.tsv": "Rename it",
        "private.tsv": "Permission denied",
        "closed": "Permission denied",
        "a:b": "without ':'",
    }
    for name, cause in mistakes.items():
        with pytest.raises((InputError, UsageError), match=cause) as raised:
            on_hdfs.remote(name)
        assert len(str(raised.value).splitlines()) <= 2


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("nosuch://host/dump.tsv", "no file system for nosuch"),
        ("hdfs:///dump.tsv", "names no NameNode"),
        ("s3a://absent-bucket/dump.tsv", "absent-bucket.* does not exist"),
    ],
)
def test_mistakes_in_a_uri(spark, out, path, cause):
    with pytest.raises(catsplit.CatsplitError, match=cause):
        catsplit.split(path, out, spark=spark)


def test_the_driver_fetches_only_the_start_of_large_files_on_s3(s3, spark):
    def bytes_read():
        pid = internals.jvm().java.lang.ProcessHandle.current().pid()
        return int(Path(f"/proc/{pid}/io").read_text().split()[1])  # rchar, which includes sockets

    def read_start(path):
        with storage.open(path) as file:
            assert file.read(4096) == bytes(4096)
            time.sleep(0.5)  # for a prefetch to show

    first, *others = [s3.write(f"/large/{number}.csv", bytes(20_000_000)) for number in range(4)]
    storage = SparkEngine(spark).locate(first)[0]
    read_start(first)  # the JVM reads its classes too
    before = bytes_read()
    for path in others:
        read_start(path)
    assert bytes_read() - before < 3_000_000


def test_the_driver_seeks_in_a_remote_file(on_each):
    path = on_each.put("bytes", data := bytes(range(256)) * 1000)
    with SparkEngine(on_each.spark).locate(path)[0].open(path) as file:
        assert (file.seek(-8, io.SEEK_END), file.read()) == (len(data) - 8, data[-8:])
        assert (file.seek(len(data) + 5), file.read()) == (len(data) + 5, b"")
        assert (file.seek(3), file.read()) == (3, data[3:])
