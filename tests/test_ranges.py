"""Quoted, escaped and decoded files are read by byte range, with the same result however the ranges fall."""

import logging
import random

import pytest

import catsplit
from catsplit import InputError
from catsplit.engines.spark.engine import SparkEngine
from catsplit.engines.spark.session import session_with
from oracle import plain_split
from outputs import categories_of, manifest_of, rejects_of


@pytest.fixture(params=["in-process", "spark", "spark, remote"])
def split_in_ranges(request, put, out, tmp_path, monkeypatch):
    monkeypatch.setattr("catsplit.jobs.split.splitter.SMALLEST_SEGMENT", 997)
    monkeypatch.setattr("catsplit.jobs.split.splitter.SIZE_PER_CATEGORY", 1)
    monkeypatch.setattr(SparkEngine, "cores", 11)

    def split(data, **options):
        path = put("in.txt", data)
        if request.param != "in-process":
            mounts = {f"fs.viewfs.mounttable.{tmp_path.name.replace('_', '')}.link./data": f"file:{tmp_path}"}
            options["spark"] = session_with(request.getfixturevalue("spark"), mounts)
        remote = f"viewfs://{tmp_path.name.replace('_', '')}/data/in.txt"
        return catsplit.split(remote if "remote" in request.param else path, out, header=False, **options)

    return split


@pytest.mark.parametrize("style", ["quoted", "escaped", "gbk"])
def test_rows_of_several_lines(style, split_in_ranges, out, caplog):
    draw = random.Random(1)
    lines = (draw.choices(["錦", "tea", "a b", ""], k=draw.randint(1, 9)) for _ in range(900))
    values = ["\\\n".join(each) if style == "escaped" else '"{}"'.format("\n".join(each)) for each in lines]
    text = "".join(f"{number % 7},{value},x\n" + "short\n" * (number == 800) for number, value in enumerate(values))
    dialect = {"quoting": style != "escaped", "escape": style == "escaped", "fields": 3}
    encoding = "gbk" if style == "gbk" else None
    with caplog.at_level(logging.INFO, "catsplit"):
        split_in_ranges(text.encode(encoding or "utf-8"), delimiter=",", encoding=encoding, **dialect)

    expected = plain_split(text.encode(), b",", **dialect)
    assert categories_of(out) == expected.categories
    assert rejects_of(out).split(b"\t")[1] == b"%d" % expected.rejects[0][0]
    assert "Starting again" not in caplog.text


def test_a_wrong_guess_at_a_rows_start_is_mended(split_in_ranges, out, caplog):
    """No stretch of this field shows that it is inside quotes."""
    text = 'a,"' + "b,c\n" * 60_000 + '"\nd,e\n'
    with caplog.at_level(logging.INFO, "catsplit"):
        split_in_ranges(text, delimiter=",", quoting=True, fields=2)
    assert categories_of(out) == plain_split(text.encode(), b",", quoting=True, fields=2).categories
    assert manifest_of(out)["rows"]["written"] == 2
    assert "Starting again" in caplog.text


def test_the_line_that_is_not_in_the_encoding_is_named(split_in_ranges):
    with pytest.raises(InputError, match=r"Line 90,001 of .*in.txt is not|Line [\d,]+ of viewfs.* after byte"):
        split_in_ranges("茶,a\n".encode("gbk") * 90_000 + b"\xff,b\n", encoding="gbk")
