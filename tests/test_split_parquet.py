"""`--format parquet`: values, types, parts and batches, on both engines."""

import csv
import errno
import io
import json
import random
import runpy
import threading
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import catsplit
from catsplit import CatsplitError, InputError, OutputRefused, UsageError
from catsplit.output import parquet_sink
from commands import ROOT
from commands import catsplit as command
from outputs import manifest_of, rejects_of, tables_of

SALES = """\
when,shop,id,title
2026-01-04 09:00,北店,007,"tea, green"
2026-01-05 10:00,北店,2,
2026-01-04 11:00,Tea,3,"a
""b"" c"
"""


def split(*paths, **options):
    return catsplit.split(*paths, format="parquet", **options)


def test_awkward_values_come_back_in_order_with_rejects_apart(engine, put, out):
    rng, pieces = random.Random(1), ["", " ", "a", "灯", '"', ",", "\n", "\r\n", "\r", "\\N", "\0", "x" * 70]
    rows = [
        [rng.choice(["7", "007", "a/b", "Tea"]), str(number), *("".join(rng.choices(pieces, k=3)) for _ in range(2))]
        for number in range(30_000)
    ]
    csv.writer(text := io.StringIO()).writerows([["kind", "cid", "position", "a.b c"], *rows, ["short"]])
    manifest = split(put("in.csv", text.getvalue()), out, **engine)
    assert tables_of(out) == {
        key: [{"cid": n, "position": a, "a.b c": b} for kind, n, a, b in rows if kind == key]
        for key in ["7", "007", "a/b", "Tea"]
    }
    assert ["kind=7/part-00000.parquet"] in [category["files"] for category in manifest["categories"]]
    assert rejects_of(out).endswith(b"\twrong field count\tshort\n")


FITTING = {
    "int32": {"-2147483648": -(2**31), "+7": 7, " 007 ": 7},
    "int64": {"9223372036854775807": 2**63 - 1},
    "float": {"0.5": 0.5},
    "double": {"1e3": 1000.0, "-inf": float("-inf"), ".5": 0.5},
    "boolean": {"true": True, "FALSE": False, "1": True},
    "date": {"2026-01-04": date(2026, 1, 4), "1500-01-01": date(1500, 1, 1)},
    "timestamp": {"2026-01-04 09:30:00.25": datetime(2026, 1, 4, 9, 30, 0, 250_000)},
    "timestamptz": {"1800-01-04T09:30:00+08:00": datetime(1800, 1, 4, 1, 30, tzinfo=UTC)},
    "decimal(5,2)": {"-123.4": Decimal("-123.40"), "1." + "0" * 50: Decimal(1), "100": Decimal(100)},
}
MISFITS = {
    "int32": ["2147483648", "0xFFFFFFFF", "1.0", "1,000", "１", "+-1"],
    "float": ["1e39"],
    "double": ["1e999", "12 kg"],
    "boolean": ["yes"],
    "date": ["2026-02-30", "4/1/2026"],
    "timestamp": ["2026-01-04T09:30:00Z", "2026-01-04 09:30:00.0000001"],
    "timestamptz": ["2026-01-04 09:30:00"],
    "decimal(5,2)": ["1.234", "1000", "1e99", ".", "-"],
}


def test_types(engine, put, out):
    columns = {
        f"c{index}": list((values | {"": None, "\\N": None}).items()) for index, values in enumerate(FITTING.values())
    }
    rows = [{name: values[row % len(values)] for name, values in columns.items()} for row in range(5)]
    text = "".join("\t".join(["k", *(text for text, _ in row.values()), "end"]) + "\n" for row in rows)
    types = ",".join(f"c{index}={kind}" for index, kind in enumerate(FITTING))
    split(put("in.tsv", text), out, columns=[*columns, "last"], types=types, header=False, escape=False, **engine)
    assert tables_of(out) == {
        "k": [{name: value for name, (_, value) in row.items()} | {"last": "end"} for row in rows]
    }
    assert list(map(str, pq.read_schema(out / "cid=k/part-00000.parquet").types)) == [
        *("int32", "int64", "float", "double", "bool", "date32[day]", "timestamp[us]", "timestamp[us, tz=UTC]"),
        *("decimal128(5, 2)", "string"),
    ]


@pytest.mark.parametrize(("kind", "value"), [(kind, value) for kind in MISFITS for value in MISFITS[kind]])
def test_a_value_that_does_not_fit_is_shown(kind, value, put, out):
    good = f"k\t{next(iter(FITTING[kind]))}\n" * 50
    with pytest.raises(InputError) as raised:
        split(put("in.tsv", f"{good}k\t{value}\n{good}"), out, types={"field2": kind}, header=False)
    assert f"'field2' has '{value}'" in str(raised.value) and not out.exists()


@pytest.mark.parametrize(
    ("last", "options", "message"),
    [
        (b"k\t1\tcaf\xe9\n", {}, r"caf\\xe9.*not UTF-8"),
        (b"k\t\xe7\t\x81\xaf\n", {}, "not UTF-8"),
        (b"k\tx1\tb\n", {"types": "2=int64"}, "'x1'.*type int64"),
        (b"k\t1\tb\textra\n", {"fields": "any"}, "extra' has 4 fields"),
    ],
)
def test_a_bad_row_leaves_the_old_result(engine, last, options, message, put, out):
    good = split(put("in.tsv", "k\t1\ta\n" * 50), out)
    with pytest.raises(InputError, match=message):
        split(put("in.tsv", b"k\t1\ta\n" * 50 + last), out, overwrite=True, **options, **engine)
    assert manifest_of(out) == good and len(tables_of(out)["k"]) == 50


def test_rows_that_are_left_out_need_not_fit(put, out):
    split(put("in.tsv", b"k\t1\n" * 9 + b"other\t\xff\n\tx\n"), out, only="k", types="2=int32", header=False)
    assert tables_of(out) == {"k": [{"field2": 1}] * 9}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": "price=double"}, "'price', which the files do not hold"),
        ({"types": "shop=int64"}, "'shop', which the files do not hold"),
        ({"types": "id=int64,3=double"}, "'id' twice"),
        ({"types": "id=money"}, "no type 'money'"),
        ({"types": "id"}, "COLUMN=TYPE"),
        ({"columns": "a,b"}, "2 names, but the files have 3"),
        ({"columns": "a,b,A"}, "Two columns are called 'A'"),
        ({"columns": "a,,b"}, "a name for each"),
        ({"compress": "gzip"}, "Drop --compress"),
        ({"key": "id=shop"}, "both called 'id'"),
        ({"format": None, "types": "id=int64"}, "needs --format parquet"),
        ({"format": "orc"}, "text or parquet"),
    ],
)
def test_wrong_options_are_refused(options, message, put, out):
    with pytest.raises(CatsplitError, match=message) as raised:
        catsplit.split(put("in.csv", SALES), out, **{"key": "shop", "format": "parquet"} | options)
    assert raised.value.status == 2 and not out.exists()


@pytest.mark.parametrize("columns", ["id,title", "kind,id,title"])
def test_columns_names_those_that_are_kept_or_all(columns, put, out):
    command(
        "split",
        put("in.tsv", "8\t1\ta\n"),
        "--format",
        "parquet",
        "--columns",
        columns,
        "--types",
        "id=int64",
        "-o",
        out,
    )
    assert tables_of(out) == {"8": [{"id": 1, "title": "a"}]}


def test_json_lines_need_a_selection(engine, put, out):
    objects = [{"k": "a", "n": 1, "shop": {"name": "北\n"}, "tags": [1]}, {"k": "a", "n": None, "shop": {"name": ""}}]
    path = put("in.jsonl", "".join(json.dumps(each) + "\n" for each in objects))
    with pytest.raises(UsageError, match="--select"):
        split(path, out, key="k")
    split(path, out, key="k", select="n,shop.name,tags", types="n=int32", **engine)
    assert tables_of(out) == {
        "a": [{"n": 1, "shop.name": "北\n", "tags": "[1]"}, {"n": None, "shop.name": "", "tags": None}]
    }


def test_a_json_path_that_no_row_has_is_refused_unless_it_is_typed(put, out):
    paths = [put("1.jsonl", '{"k": "a", "note": null}\n' * 999), put("2.jsonl", '{"k": "a", "rare": 1}\n')]
    with pytest.raises(InputError, match="'nite', which no row has"):
        split(paths, out, key="k", select="note,rare,nite")
    split(paths, out, key="k", select="note,rare,nite", types="nite=string")
    assert tables_of(out)["a"][-1] == {"note": None, "rare": "1", "nite": None}


def test_readers_need_no_options_and_no_folder_hides_a_column(engine, spark, put, out):
    split(put("in.csv", SALES + "broken\n"), out, key=["when~^.{10}", "shop"], keep_key=True, **engine)
    expected = [
        row | {"key1": date.fromisoformat(row["when"][:10]), "key2": row["shop"]}
        for row in csv.DictReader(io.StringIO(SALES))
    ]
    for rows in (
        [row.asDict() for row in spark.read.parquet(str(out)).collect()],
        pa.table(duckdb.sql(f"FROM '{out}/**/*.parquet'")).to_pylist(),
        pl.read_parquet(f"{out}/**/*.parquet", hive_partitioning=True).to_dicts(),
    ):
        assert sorted(rows, key=lambda row: row["id"]) == expected
    assert pq.read_table(out).num_rows == 3


def test_parts_stay_under_the_cap(engine, put, out):
    rng = random.Random(2)
    rows = [{"field2": str(number), "field3": rng.randbytes(30).hex()} for number in range(20_000)]
    path = put("in.tsv", "".join(f"k\t{row['field2']}\t{row['field3']}\n" for row in rows))
    manifest = split(path, out, max_file_size="100kB", layout="flat", **engine)
    assert tables_of(out) == {"k": rows}
    assert len(manifest["checksums"]) == 15 and all(file["bytes"] <= 100_000 for file in manifest["checksums"].values())


def test_row_groups_are_full_however_the_rows_arrive(put, out, monkeypatch):
    monkeypatch.setattr(parquet_sink, "ROW_GROUP_SIZE", 600_000)
    paths = [put(f"{file}.tsv", "".join(f"{n % 40}\t{file}\t{n:060}\n" for n in range(100_000))) for file in range(4)]
    split(paths, out, threads=1)
    footers = [pq.read_metadata(path) for path in out.glob("*/*.parquet")]
    assert {(footer.num_rows, footer.num_row_groups) for footer in footers} <= {(10_000, 1), (10_000, 2)}
    assert tables_of(out)["3"] == [
        {"field2": str(file), "field3": f"{n:060}"} for file in range(4) for n in range(3, 100_000, 40)
    ]


def test_a_failure_does_not_wait_for_a_giant_category(put, out, monkeypatch):
    stopped, unpacked, unpack = threading.Event(), [], parquet_sink.unpack
    stop = parquet_sink.ParquetWriter.stop

    def unpack_or_fail(packed, columns):
        batch = unpack(packed, columns)
        if len(batch) == 1:
            raise OSError(errno.EIO, "Input/output error")
        stopped.wait(30)
        unpacked.append(len(batch))
        return batch

    monkeypatch.setattr(parquet_sink, "unpack", unpack_or_fail)
    monkeypatch.setattr(parquet_sink.ParquetWriter, "stop", lambda writer: (stop(writer), stopped.set()))
    with pytest.raises(OSError, match="Input/output"):
        split(put("in.tsv", "small\t1\tx\n" + f"giant\t2\t{'x' * 60}\n" * 200_000), out, threads=2)
    assert sum(unpacked) < 100_000 and not out.exists()


def test_later_batches_keep_the_columns(engine, put, out):
    split(put("1.csv", "kind,id,title\na,1,x\nb,2,y\n"), out, select="id", columns="n", types="n=int64")
    catsplit.split(put("2.csv", "kind,id,title\na,3,z\nc,4,w\n"), out, append=True, **engine)
    catsplit.split(put("3.csv", "kind,id,title\nb,5,v\n"), out, replace=True, **engine)
    assert tables_of(out) == {"a": [{"n": 1}, {"n": 3}], "b": [{"n": 5}], "c": [{"n": 4}]}
    assert sorted(path.name for path in out.glob("cid=a/*")) == ["part-00000.parquet", "part-00001.parquet"]


@pytest.mark.parametrize("mode", ["append", "replace"])
@pytest.mark.parametrize(
    "change",
    [
        {"format": "text"},
        {"types": "id=double"},
        {"types": "title=int32"},
        {"columns": "a,b"},
        {"select": "id"},
        {"key": "id"},
    ],
    ids=str,
)
def test_a_later_batch_cannot_change_them(mode, change, put, out):
    good = split(put("1.csv", "kind,id,title\na,1,x\n"), out, types="id=int64")
    with pytest.raises(OutputRefused, match=f"--{next(iter(change))} .*cannot change"):
        catsplit.split(put("2.csv", "kind,id,title\na,3,4\n"), out, **{mode: True}, **change)
    assert manifest_of(out) == good


def test_an_empty_first_batch_fixes_the_format(engine, put, out):
    split(put("1.csv", ""), out, allow_empty=True, **engine)
    catsplit.split(put("2.csv", "kind,id\n"), out, append=True, header=True, **engine)
    catsplit.split(put("3.csv", "kind,id\na,3\n"), out, append=True)
    assert tables_of(out) == {"a": [{"id": "3"}]}


@pytest.mark.parametrize("form", ["text", "parquet"])
def test_the_textbook_job_gives_the_same_rows(form, spark, put, out, tmp_path):
    path = put(
        "in.tsv", "".join(f"{n % 7:02}\t{n}\tweb\t绿茶 {n}\n" for n in range(500)) + "broken\n\t1\tweb\tno key\n"
    )
    runpy.run_path(str(ROOT / "examples/split_textbook.py"))["split"](
        spark, str(path), str(tmp_path / "textbook"), form
    )
    catsplit.split(path, out, **({"format": form, "columns": "id,source,title"} if form == "parquet" else {}))

    def rows(folder):
        read = (
            Path.read_text
            if form == "text"
            else lambda file: "\n".join(map(str, pq.ParquetFile(file).read().to_pylist()))
        )
        return sorted(
            (file.parent.name, row) for file in folder.glob("cid=*/part-*") for row in read(file).splitlines()
        )

    assert rows(out) == rows(tmp_path / "textbook") and len(rows(out)) == 500
