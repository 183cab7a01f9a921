"""What databases, spreadsheets and loggers write: finding the format, checking the guess, and taking keys."""

import json
import lzma

import pytest

import catsplit
from catsplit import InputError, OutputRefused, TooManyRejects, UsageError
from commands import catsplit as command
from outputs import manifest_of, rejects_of, tables_of, texts_of

KEYS = ("tea", "rice", "soap")


def table(rest, gap="\t", head="", above="", rows=300):
    """An input whose row n is a key and `rest(n)`, and its split."""
    text = above + (head and f"aisle{gap}{head}") + "".join(f"{KEYS[n % 3]}{gap}{rest(n)}\n" for n in range(rows))
    return text, {key: head + "".join(f"{rest(n)}\n" for n in range(k, rows, 3)) for k, key in enumerate(KEYS)}


def late(awkward, plain="plain", at=(7001,)):
    """Past the head, and between the excerpts."""
    return table(lambda n: f"{n}\t{awkward if n in at else plain}", rows=40_000)


TABLES = {
    "mysql": (table(lambda n: f"{n}\t" + {0: "two\\\nlines", 1: "a\\\ttab"}.get(n % 50, "ends in \\\\")), {}),
    "windows paths": (table(lambda n: f"C:\\shop\\{n}\\\tD:\\new\\"), {}),
    "spark's csv": (table(lambda n: f'{n},"27\\", boxed"' if n % 30 == 0 else f"{n},x", ",", "id,title\n"), {}),
    "a spreadsheet's tab file": (table(lambda n: f'{n}\t"two\nlines"' if n % 50 == 7 else f"{n}\tx"), {}),
    "quotes after spaces": (table(lambda n: f' "{n}", "a, b"', ","), {}),
    "titles that open a quote": (table(lambda n: f'{n},"best buy' if n % 9 == 0 else f"{n},x", ","), {}),
    "hive's text": (table(lambda n: f"{n}\x0131.2,121.{n}", "\x01"), {}),
    "rows that end in a delimiter": (table(lambda n: f"{n}|green|", "|", "id|title\n"), {}),
    "the same with a key by name": (table(lambda n: f"x|green{n}|", "|", "a|b\n"), {"key": "aisle"}),
    "a sparse header": (table(lambda n: f"{n},2,3", ",", ",,\n"), {"header": True}),
    "bars in one column of a csv": (table(lambda n: f"{n},a|b", ",", "id,tags\n"), {}),
    "tabs in most values of a csv": (table(lambda n: f"{n},a" + "\tb" * (n % 4), ","), {}),
    "a last column with no name": (table(lambda n: f"{n},a,b", ",", "id,note\n"), {"key": "aisle"}),
    "an escaped cell that looks like a row": (table(lambda n: f"{n}\t" + "a\\\ntea\\\t5\\\t" * (n == 7)), {}),
    "ragged rows": (table(lambda n: f"{n}\tx" + "\tmore" * (n % 3)), {"fields": "any"}),
    "a late escape": (late("two\\\nlines"), {}),
    "a late escaped tab": (late("a\\\ttab"), {}),
    "a late cell of two lines": (late('"two\nlines"'), {}),
}


@pytest.mark.parametrize("case", TABLES)
def test_tables(case, put, out):
    (text, expected), options = TABLES[case]
    assert catsplit.split(put("in.txt", text), out, **options)["rows"]["rejected"] == 0
    assert texts_of(out) == expected


@pytest.mark.parametrize(
    ("spelled", "key"),
    [("a\\\\b\\tc", "a\\b\tc"), ("C:\\new", "C:\\new"), ("\\\\host\\share", "\\\\host\\share"), ("\\N", "\\N")],
)
def test_backslashes_that_break_no_row(spelled, key, put, out):
    catsplit.split(put("in.txt", f"{spelled}\t1\ntea\t2\n"), out)
    assert texts_of(out) == {key: "1\n", "tea": "2\n"}


def test_rows_that_were_cut_short_do_not_turn_quoting_off(put, out):
    text, _ = table(lambda n: f'{n},"Smith, Jo' if n in (5, 9, 70) else f'{n},"Smith, John"', ",")
    assert catsplit.split(put("in.csv", text), out)["rejects"] == {"unclosed quote": 3}


def test_a_late_escaped_quote_keeps_the_quoting(put, out):
    text, _ = table(lambda n: f'{n},"27\\""' if n == 7001 else f"{n},x", ",", rows=40_000)
    dialect = catsplit.split(put("in.csv", text), out)["dialect"]
    assert (dialect["quoting"], dialect["escape"]) == (True, True)


def test_a_mended_guess_is_in_the_manifest(engine, put, out):
    text, expected = late("two\\\nlines")
    assert catsplit.split(put("in.txt", text), out, **engine)["dialect"]["escape"] is True
    assert texts_of(out) == expected


@pytest.mark.parametrize(
    ("spelled", "other", "value"),
    [
        ('"say ""hi"""', "x", 'say "hi"'),
        ('"best buy"', '27" screen', '"best buy"'),
        ("a\\\\b\\tc", "x", "a\\b\tc"),
        ("a\\\\b\\tc", "C:\\shop", "a\\\\b\\tc"),
    ],
)
@pytest.mark.parametrize("at", [0, 7002], ids=["sampled", "not sampled"])
def test_a_parquet_value_does_not_depend_on_where_it_stands(spelled, other, value, at, put, out):
    text, _ = table(lambda n: f"{n}\t" + {at: spelled, at + 1: other}.get(n, "plain"), rows=40_000)
    catsplit.split(put("in.tsv", text), out, format="parquet", header=False)
    assert tables_of(out)["tea"][at // 3] == {"field2": str(at), "field3": value}


def test_one_cell_among_stray_quotes_is_no_sign_of_a_writer(put, out):
    text, _ = table(lambda n: f"{n}\t" + {7002: '"a ""b"""', 9000: '27" screen'}.get(n, "plain"), rows=40_000)
    assert catsplit.split(put("in.tsv", text), out, format="parquet")["dialect"]["quoting"] is False


def test_quoted_values_are_not_appended_to_plain_parquet(put, out):
    catsplit.split(put("a.tsv", "tea\t1\tx\n"), out, format="parquet")
    with pytest.raises(InputError, match="--no-quoting"):
        catsplit.split(later := put("b.tsv", 'tea\t2\t"say ""hi"""\n'), out, append=True)
    assert catsplit.split(later, out, append=True, quoting=False)["rows"]["written"] == 2


def test_a_file_with_several_names_is_read_once(engine, put, out, tmp_path):
    path = put("in/a.tsv", "8\ta\n")
    put("in/copy.tsv", "8\ta\n")
    (tmp_path / "in/latest.tsv").symlink_to(path)
    catsplit.split([path, tmp_path / "in", tmp_path / "in/a*"], out, **engine)
    assert texts_of(out) == {"8": "a\na\n"}


def test_count_sends_the_split_of_a_table_through_merge(put, out):
    catsplit.split(put("in.csv", 'kind,title\ntea,"a, b"\nrice,"a, b"\n'), out)
    assert "catsplit merge OUT | catsplit count - --input-format table" in command("count", out, status=2).log
    merged = command("merge", out).stdout
    assert command("count", "-", "--input-format", "table", "--field", "2", input=merged).stdout == b"a, b\t2\n"


@pytest.mark.parametrize("chunk_size", [1, 30, 45])
def test_half_a_record_is_found_across_chunks_and_ranges(chunk_size, put, out, monkeypatch):
    monkeypatch.setattr("catsplit.input.pieces.CHUNK_SIZE", chunk_size)
    monkeypatch.setattr("catsplit.jobs.split.splitter.SMALLEST_SEGMENT", chunk_size)
    monkeypatch.setattr("catsplit.jobs.split.splitter.SIZE_PER_CATEGORY", 1)
    text, expected = table(lambda n: f'{n}\t"three\nshort\nlines"' if n == 4 else f"{n}\tx", rows=9)
    catsplit.split([put("a.tsv", "tea\t9\tx\n"), put("b.tsv", text)], out)
    assert texts_of(out) == expected | {"tea": "9\tx\n" + expected["tea"]}


def test_stray_quotes_around_a_broken_row_stay_data(put, out):
    titles = {7001: '"best buy', 7050: "extra\tfield", 7100: 'screen 27"'}
    text, _ = table(lambda n: f"{n}\t{titles.get(n, 'plain')}", rows=40_000)
    assert catsplit.split(put("in.tsv", text), out)["rejects"] == {"wrong field count": 1}


def test_a_pipe_cannot_be_read_again_so_the_option_is_named(out):
    text = late("two\\\nlines")[0].encode()
    assert "--escape" in command("split", "-", "-o", out, input=text, status=2).log
    command("split", "-", "-o", out, "--no-escape", input=text)
    assert manifest_of(out)["rejects"] == {"wrong field count": 1}


def test_half_a_record_is_not_appended(put, out):
    catsplit.split(put("a.tsv", "tea\t1\tx\n"), out)
    with pytest.raises(InputError, match=r"Line 2 of .*b\.tsv may be one half"):
        catsplit.split(put("b.tsv", 'tea\t2\tx\ntea\t3\t"two\nlines"\ntea\t4\tx\n'), out, append=True)


QUESTIONS = {
    "stray quotes far apart": (
        table(lambda n: f"{n}," + {10: '"best buy', 290: 'screen 27"'}.get(n, "plain"), ",")[0],
        "Line 11 .*\n.*--no-quoting",
    ),
    "half a record among stray quotes": (
        table(lambda n: f"{n}\t" + ('"two\nlines"' if n == 50 else '"best' if n % 9 == 0 else "plain"))[0],
        "Line 51 .*\n.*--quoting",
    ),
    "a header's key comes again": (
        "toys\tlego\tvaries\n" + table(lambda n: f"maker\t{n}", rows=20_000)[0] + "toys\tkite\t3\n",
        "--no-header",
    ),
    "a key with and without quotes": (late("x")[0].replace("rice\t7003\t", '"rice"\t7003\t'), "--quoting"),
    "a late key in a spreadsheet's quotes": (late("x")[0].replace("rice\t7003\t", '"a ""b"""\t7003\t'), "--quoting"),
    "bars and commas": (table(lambda n: f"{n}|Smith, John" + "|" * (n == 9), "|")[0], "--delimiter"),
    "a log by another name": ('192.0.2.1 - - "GET /" 200 "Browser (X11; Linux)"\n' * 30, "--input-format log"),
    "a header of plain words": (table(lambda n: f"acme\tnorth-{n % 5}", head="supplier\torigin\n")[0], "--header"),
    "a json array": ('[\n{"kind": "tea", "id": 1},\n{"kind": "rice", "id": 2}\n]\n', "not JSON Lines"),
    "plain words over free text": (table(lambda n: f"m{n}\tr{n}", head="owner\tremark\n", rows=30)[0], "--header"),
    "pandas' numbers for names": ("0,1,2\n" + table(lambda n: f"m{n},r{n}", ",")[0], "--header"),
    "a second header in another order": ("kind,id,title\ntea,1,a\nkind,title,id\ntea,b,2\n", "another header"),
    "a python log by another name": ("2026-01-04 10:00:00,001 INFO started\n" * 30, "--input-format log"),
    "one column": ("tea\nrice\n", "--fields 1"),
    "json with no key": ('{"kind": "tea"}\n', "--key"),
}


@pytest.mark.parametrize("case", QUESTIONS)
def test_a_doubt_names_its_option(case, put, out):
    text, message = QUESTIONS[case]
    with pytest.raises(InputError, match=message):
        catsplit.split(put("in.txt", text), out)
    assert not out.exists()


@pytest.mark.parametrize(
    ("line", "count"), [("# a note\n", 500), ("# a note, with a comma\n", 30_000), ("Note\t\t\n", 400)]
)
def test_a_preamble_of_any_length(line, count, engine, put, out):
    text, expected = table(lambda n: f"{n}\tx", head="id\ttitle\n", above=line * count)
    manifest = catsplit.split([put("a.txt", text), put("b.txt", line * count + "aisle\tid\ttitle\n")], out, **engine)
    assert manifest["rejects"] == {"above the header": 2 * count}
    assert texts_of(out) == expected


def test_notes_that_fill_most_of_the_width(put, out):
    text, expected = table(lambda n: f"{n},2.5", ",", "id,amount\n", above="Report,,\nRun on,2026-01-04,\n,,\n")
    assert catsplit.split(put("in.csv", text), out)["rejects"] == {"above the header": 2}
    assert texts_of(out) == expected


def test_stack_traces_do_not_make_a_log_a_table(put, out):
    manifest = catsplit.split(put("app.log", ("ERROR failed\n" + "\tat a.b(C.java:1)\n" * 9) * 3), out)
    assert manifest["dialect"]["format"] == "log"


def test_row_names_and_a_rule_of_dashes(put, out):
    catsplit.split(put("r.tsv", 'kind\tprice\n"1"\ttea\t2.5\n"2"\trice\t3\n'), out, key="kind")
    assert texts_of(out) == {"tea": 'price\n"1"\t2.5\n', "rice": 'price\n"2"\t3\n'}
    manifest = catsplit.split(put("s.csv", "kind,price\n----,-----\ntea,2\n"), out.with_name("second"))
    assert manifest["rows"] == {"read": 3, "written": 1, "rejected": 0, "skipped": 2}


def test_a_row_that_ends_in_zeros_is_rejected(put, out):
    text = table(lambda n: f"{n}\ttitle", rows=90_000)[0][:-3]
    assert catsplit.split(put("in.tsv", text + "\0" * 4000), out)["rejects"] == {"ends in NUL bytes": 1}
    with pytest.raises(TooManyRejects, match="crashed"):
        catsplit.split(put("in.tsv.xz", lzma.compress(text.encode() + bytes(70_000), preset=0)), out, overwrite=True)


def test_json_lines(engine, put, out):
    lines = [
        json.dumps({"note": 'not "shop": {"kind": 1}', "shop": {"kind": "茶"}}),
        '{"shop.kind": 7.50, "shop": {"kind": "nested"}}',
        '{"shop": {"kind": null}}',
        '{"shop": {"kind": "cut',
        '{"shop": [{"kind": "in a list"}]}',
        '{"shop": {"kind": " 茶"}}',
        '{"shop": {"kind": true}}',
    ]
    path = put("events.txt", "\n".join(lines))
    manifest = catsplit.split(path, out, key="shop.kind", **engine)
    assert texts_of(out) == {"茶": f"{lines[0]}\n{lines[5]}\n", "7.50": f"{lines[1]}\n", "true": f"{lines[6]}\n"}
    assert manifest["categories"][0]["files"] == ["cid=7.50/part-00000.jsonl"]
    assert f"{path}\t4\tnot a JSON object\t{lines[3]}\n".encode() in rejects_of(out)
    assert manifest["rejects"] == {"empty key": 2, "not a JSON object": 1}


def test_a_log_by_day_and_status(engine, put, out):
    line = '192.0.2.1 - - [0{}/Jan/2026:10:00:00 +0000] "GET / HTTP/1.1" {} 5 "-" "Browser (X11; Linux)"\n'.format
    path = put("access.log.2", line(4, 200) + line(5, 404) + line(4, 200) + "a short line\n")
    manifest = catsplit.split(path, out, key=[r"day=0~\[(\d+)/(\w+)", 9], **engine)
    assert texts_of(out) == {"04/200": line(4, 200) * 2, "05/404": line(5, 404)}
    assert manifest["categories"][1]["files"] == ["day=05/key2=404/part-00000.txt"]
    assert manifest["rejects"] == {"empty key": 1}


def test_tabs_make_a_log_a_table(put, out):
    catsplit.split(put("all.log", "8\ta b\n3\tc\n"), out)
    assert texts_of(out) == {"8": "a b\n", "3": "c\n"}


SALES = 'when,shop,a=b~c,title\n2026-01-04 09:00,北店,x,"tea, green"\n2026-01-05 10:00,"北店",y,rice\n'


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            {"key": "a=b~c", "select": "title,1"},
            {"x": 'title,when\n"tea, green",2026-01-04 09:00\n', "y": "title,when\nrice,2026-01-05 10:00\n"},
        ),
        ({"key": "shop~^.", "select": ["shop"]}, {"北": 'shop\n北店\n"北店"\n'}),
        ({"key": r"title~[(,]\s(g)(r)", "empty_key": "none", "select": 3}, {"g": "a=b~c\nx\n", "none": "a=b~c\ny\n"}),
        ({"key": ["when~-05", "shop"], "only": "-05", "select": "4"}, {"-05/北店": "title\nrice\n"}),
    ],
)
def test_keys_and_columns(options, expected, put, out):
    assert catsplit.split(put("in.csv", SALES), out, **options)["rows"]["rejected"] == 0
    assert texts_of(out) == expected


def test_only_from_a_file_counts_the_other_rows_as_skipped(put, out):
    path, wanted = put("in.tsv", "8\ta\n3\tb\n@5\tc\n7\td\n"), put("keys.txt", "\ufeff8\r\n\r\n 7\r\n")
    manifest = catsplit.split(path, out, only=[f"@{wanted}", "@@5"])
    assert (sorted(texts_of(out)), manifest["rows"]["skipped"]) == (["7", "8", "@5"], 1)
    catsplit.split(put("more.tsv", "8\te\n3\tf\n"), out, append=True)
    assert sorted(texts_of(out)) == ["7", "8", "@5"]
    with pytest.raises(OutputRefused, match="--only"):
        catsplit.split(path, out, only=3, append=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": "title~(a"}, "bad regular expression"),
        ({"key": r"title~(a)\1"}, "bad regular expression"),
        ({"key": "title~a)(b"}, "bad regular expression"),
        ({"key": ["shop", 2]}, "twice"),
        ({"key": ["x=shop", "x=title"]}, "same name"),
        ({"key": "../up=shop"}, "name takes"),
        ({"key": "shop", "select": "title,4"}, "twice"),
        ({"input_format": "log", "delimiter": ","}, "--input-format"),
        ({"input_format": "log", "select": 1}, "--select"),
    ],
)
def test_wrong_keys_and_columns(options, message, put, out):
    with pytest.raises(UsageError, match=message):
        catsplit.split(put("in.csv", SALES), out, **options)


def test_no_pattern_takes_exponential_time(put, out):
    catsplit.split(put("a.log", "a" * 5000 + "!\naa\n"), out, key="0~^(a+)+$", empty_key="none")
    assert sorted(texts_of(out)) == ["aa", "none"]


def test_a_dry_run_shows_json_paths_and_categories(put):
    shown = catsplit.split(put("a.jsonl", '{"id": 1, "shop": {"kind": "tea"}}\n'), key="shop.kind", dry_run=True)
    assert [column["name"] for column in shown["columns"]] == ["id", "shop.kind"]
    assert (shown["rows"], shown["categories"]) == ([["1", "tea"]], ["tea"])
