"""`wordcount` and `count` on both engines."""

import gzip
import json
import os
import pty
import random
import re
import subprocess
import sys
from collections import Counter

import pytest
import rjieba

from catsplit import InputError, OutputRefused, TooManyRejects, UsageError, count, split, wordcount
from catsplit.input import pieces
from catsplit.jobs.counts import counter, in_process, job, on_spark
from commands import CATSPLIT, ROOT, catsplit, run, spark_submit


def ranked(items):
    return sorted(Counter(items).items(), key=lambda pair: (-pair[1], pair[0]))


def as_text(pairs):
    return "".join(f"{item}\t{n}\n" for item, n in pairs)


def prose(words):
    chance = random.Random(1)
    stems = ["Tea", "tea", "茶叶", "İ", "ΟΔΟΣ", "a-word-of-more-than-15-bytes", "\0"]
    spaces = [" ", " ", "\n", "\r\n", "\t", "\u3000", "\x1c", "\x85", "  "]
    return "\n" + "".join(
        f"{chance.choice(stems)}{int(chance.paretovariate(0.2))}{chance.choice(spaces)}" for _ in range(words)
    )


def test_many_chunks_ranges_and_parts_give_one_ranking(engine, put, out, monkeypatch):
    monkeypatch.setattr(pieces, "CHUNK_SIZE", 20_000)
    monkeypatch.setattr(counter, "HELD_SIZE", 30_000)
    monkeypatch.setattr(in_process, "RANGE_SIZE", 100_000)
    monkeypatch.setattr(in_process, "_FEW_ITEMS", 100)
    monkeypatch.setattr(on_spark, "RANGE_SIZE", 100_000)
    monkeypatch.setattr(job, "PART_LINES", 4000)
    text = prose(40_000)
    inputs = [put("a.txt", text), put("b.txt.gz", gzip.compress(b"\xef\xbb\xbftea1 bad\xff\ntea1")), put("c.txt", "")]
    manifest = wordcount(inputs, out, lower=True, **engine)

    expected = ranked([*text.lower().split(), "tea1", "tea1"])
    parts = [path.read_text() for path in sorted(out.glob("part-*.txt"))]
    assert parts == [as_text(expected[start : start + 4000]) for start in range(0, len(expected), 4000)]
    assert len(parts) > 1
    assert manifest["rows"] == {"read": 40_003, "written": 40_002, "rejected": 1, "skipped": 0}
    rejects = (out / "_rejects/part-00000.tsv").read_bytes()
    assert rejects == b"%b\t1\tnot UTF-8 (see --encoding)\ttea1 bad\xff\n" % bytes(inputs[1])
    assert (out / "_SUCCESS").exists()


@pytest.mark.parametrize("option", ["terms", "chinese"])
def test_worker_processes_count_as_one_thread_does(option, put, out, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "SMALLEST_TASK", 5000)
    rows = "".join(f"{number % 3}\t西湖龙井绿茶 tea{number % 7}\n" for number in range(2000)).encode()
    dump = put("in.tsv", rows + b"1\tbad\xff\n" + rows)
    split(dump, out)
    for source, by_category in ((dump, False), (out, True)):
        results = []
        for threads in (1, 2):
            folder = tmp_path / f"{source.name}-{threads}"
            manifest = wordcount(source, folder, field=2, by_category=by_category, threads=threads, **{option: True})
            results.append([manifest["rows"], *((folder / name).read_bytes() for name in manifest["files"])])
        assert results[0] == results[1] and results[0][0]["rejected"] == 1


def test_a_long_line_is_counted_in_pieces(put):
    line = prose(100_000).replace("\n", " ")
    assert wordcount(put("a.txt", line)) == Counter(line.split())


def test_items_that_repeat_only_after_many_distinct_ones(put, monkeypatch):
    monkeypatch.setattr(pieces, "CHUNK_SIZE", 2000)
    monkeypatch.setattr(counter, "HELD_SIZE", 3000)
    urls = [f"https://example.org/{number}" for number in range(500)]
    words = urls + urls[:3] * 400 + urls[::-1] + ["https://example.org/late"] * 2
    assert list(wordcount(put("urls.txt", "\n".join(words))).items()) == ranked(words)


def test_top_of_a_quoted_field_in_chinese(engine, put):
    titles = ["小米手机保护壳 Apple", '苹果手机 6" 屏', "", "手机\n贴膜"] * 3
    rows = "".join('{},"{}"\r\n'.format(number, title.replace('"', '""')) for number, title in enumerate(titles))
    counts = wordcount(put("a.csv", "id,title\r\n" + rows), field="title", chinese=True, top=6, **engine)
    assert list(counts.items()) == ranked(word for title in titles for word in rjieba.cut(title) if word.strip())[:6]


def test_count_takes_a_field_of_matching_lines_and_lists_short_ones(engine, put, out):
    log = put("a.log", "a GET /x\n\n  b\tGET  /y\r\nc POST /x\n" * 500 + "d GET\ne GET /x")
    manifest = count(log, out, field=3, match=r"\bGET\b", **engine)
    assert (out / "part-00000.txt").read_text() == "/x\t501\n/y\t500\n"
    assert (out / "_rejects/part-00000.tsv").read_text() == f"{log}\t2001\ttoo short for the field\td GET\n"
    assert manifest["rows"] == {"read": 2002, "written": 1001, "rejected": 1, "skipped": 1000}


def test_spark_submit_prints_the_counts_alone(put):
    text = prose(300)
    done = spark_submit("wordcount", put("a.txt", text), spark_options=["--master", "local[2]"])
    assert done.stdout.decode() == as_text(ranked(text.split()))


@pytest.mark.parametrize("pattern", [r"\d", r"^\w+ b$", "(?i)É", "é|x", r"a\.b", r"(?<!a) b", ""])
def test_match_means_what_it_does_in_python(put, pattern):
    lines = ["٣ a", "茶 b", "é c", "a.b d", "axb b", "a b", "7 e"]
    expected = Counter(line.split()[0] for line in lines if re.search(pattern, line))
    assert count(put("a.log", "\r\n".join(lines)), match=pattern) == expected


def test_a_delimited_field_is_read_as_the_split_reads_a_key(put):
    table = put(
        "a.csv", '\ufeffid,label\r\n1, tea\r\n2,"tea"\r\n,\r\n3,"a\tb\nc\\"\r\n4,\r\n5,x,y\r\n6\r\nid,label\r\n'
    )
    assert count(table, field="label", fields="any") == {"tea": 2, "a\tb\nc\\": 1, "": 1, "x": 1}
    assert catsplit("count", table, "--field", "label").stdout == b"tea\t2\n\t1\na\\tb\\nc\\\\\t1\n"


def test_the_lines_of_a_log_need_not_agree_on_their_fields(put):
    log = put("a.log", "1|a\n2|b|x\n3|a|x|y|z\n4|a|x|y|z|w\n" + "short\n" * 200)
    assert count(log, delimiter="|", field=2) == {"a": 3, "b": 1}
    with pytest.raises(TooManyRejects, match="200 too short"):
        count(log, delimiter="|", field=2, max_rejects="10%")
    with pytest.raises(TooManyRejects, match="field"):
        count(log, field=2)


def test_text_in_another_encoding_is_refused_until_it_is_named(put, out):
    gbk = put("a.txt", "红茶 绿茶 tea\n红茶\n".encode("gbk"))
    with pytest.raises(TooManyRejects, match=r"(?s)3 of 4 words.*--encoding"):
        wordcount(gbk, out)
    assert not out.exists()
    assert wordcount(gbk, encoding="gbk") == {"红茶": 2, "绿茶": 1, "tea": 1}


def test_files_joined_with_cat_lose_their_boms():
    done = catsplit("wordcount", "-", input="\ufefftea\n\ufefftea\n".encode())
    assert done.stdout == b"tea\t2\n"


def test_an_empty_input_is_an_empty_answer_but_replaces_no_result(put, out):
    empty = put("empty.txt", "\n")
    assert wordcount(empty) == {}
    wordcount(put("a.txt", "a\n"), out)
    with pytest.raises(OutputRefused):
        wordcount(empty, out)
    with pytest.raises(TooManyRejects, match="--allow-empty"):
        wordcount(empty, out, overwrite=True)
    assert (out / "part-00000.txt").read_text() == "a\t1\n"


@pytest.mark.parametrize(
    ("job", "text", "options", "error", "message"),
    [
        (count, "a\n", {"match": "("}, UsageError, "--match"),
        (count, "a\n", {"match": "[[:digit:]]"}, UsageError, "--match"),
        (count, "a\n", {"field": -1}, UsageError, "--field"),
        (count, "a\n", {"match": r"(a+)+\1"}, UsageError, "exponential"),
        (count, "a\n", {"field": "1~("}, UsageError, "bad regular expression"),
        (count, "a\n", {"field": r"1~\d"}, InputError, "No line has a value"),
        (count, '{"a": 1}\n', {}, InputError, "--field"),
        (count, '{"a": 1}\n', {"field": "b"}, InputError, "No line has a value for 'b'"),
        (wordcount, "a\tb\n", {"field": [1, 2]}, UsageError, "one --field"),
        (wordcount, "a\n", {"stop_words": "list.txt"}, UsageError, "--terms"),
        (wordcount, "a\n", {"by_category": True}, UsageError, "catsplit split"),
        (wordcount, "a\n", {"top": 0}, UsageError, "--top"),
        (wordcount, "a,b\n", {"delimiter": ","}, UsageError, "--field"),
        (wordcount, "some words\n".encode("utf-16"), {}, InputError, "--encoding"),
    ],
)
def test_mistakes_name_their_cause(put, job, text, options, error, message):
    with pytest.raises(error, match=message):
        job(put("a.txt", text), **options)


def test_a_log_by_day_and_status(engine, put):
    line = '10.0.0.1 - - [{}/Jan/2026:10:00:00 +0000] "GET / HTTP/1.1" {} 5\n'.format
    log = put("access.log", (line("04", 200) * 3 + line("04", 404) + line("05", 200)) * 100 + "cut short\n")
    fields, written = [r"4~\[(.{11})", 9], bytearray()
    expected = [(("04/Jan/2026", "200"), 300), (("04/Jan/2026", "404"), 100), (("05/Jan/2026", "200"), 100)]
    assert list(count(log, field=fields, **engine).items()) == expected
    assert count(log, field=fields, top=1, write=written.extend)["rejects"] == {"too short for the field": 1}
    assert written == b"04/Jan/2026\t200\t300\n"


def test_json_lines(engine, put, out):
    rows = [
        {"level": "é", "at": {"n": 7}, "text": "a\nb a"},
        {"level": None},
        {"level": "\ud800"},
        *[{"level": "é"}] * 9,
    ]
    log = put("app.jsonl", "".join(json.dumps(row, ensure_ascii=n < 5) + "\n" for n, row in enumerate(rows)) + "oops\n")
    manifest = count(log, out, field="level", **engine)
    assert (out / "part-00000.txt").read_text() == "é\t10\n\t1\n"
    assert manifest["rejects"] == {"not UTF-8 (see --encoding)": 1, "not a JSON object": 1}
    assert count(log, field=["at.n", "level"]) == {("", "é"): 9, ("7", "é"): 1, ("", ""): 1}
    assert wordcount(log, field="text") == {"a": 2, "b": 1}


def test_a_file_s_name_says_what_divides_it(put):
    text = "1\u3000x,a b\n2\u3000x,a b\n"
    assert count(put("a.csv", text), field=2) == count(put("a.tsv", text.replace(",", "\t")), field=2) == {"a b": 2}
    assert count(put("a.log", text), field=2) == {"b": 2}
    assert count(put("a.txt", text), field=2) == {"x,a": 2}
    assert count(put("b.txt", text), field=2, input_format="table") == {"a b": 2}


def test_a_late_escape_is_mended(engine, put):
    dump = put("a.tsv", "1\ttea\tx\n" * 20_000 + "2\ta\\\tb\\\nc\tx\n" + "1\ttea\tx\n" * 20_000)
    assert count(dump, field=2, **engine) == {"tea": 40_000, "a\tb\nc": 1}


@pytest.mark.parametrize(
    ("header", "late", "option"), [("", '"7"\t1\n', "--quoting"), ("label\tprice\n", "label\t1\n", "--no-header")]
)
def test_values_may_contradict_a_guess(engine, put, header, late, option):
    with pytest.raises(InputError, match=option):
        count(put("a.tsv", header + "7\t1\n" * 40_000 + late + "7\t1\n" * 40_000), field=[2, 1], **engine)


def test_rejects_of_many_bytes_fail_the_run(put):
    with pytest.raises(TooManyRejects, match="kB"):
        wordcount(put("a.txt", b"a b\n" * 1000 + b"\xff" * 70_000 + b"\n"))


def test_only_the_first_rejects_are_listed(engine, put, out, monkeypatch):
    monkeypatch.setattr(pieces, "CHUNK_SIZE", 5000)
    manifest = count(put("a.log", "a b\nshort\n" * 30_000), out, field=2, **engine)
    lines = [int(line.split("\t")[1]) for line in (out / "_rejects/part-00000.tsv").read_text().splitlines()]
    assert (manifest["rows"]["rejected"], lines) == (30_000, list(range(2, 20_002, 2)))


def test_match_takes_linear_time_and_sees_past_bad_bytes(put):
    log = put("a.log", b"a" * 5000 + b"!\naaa\nb \xff end\n")
    assert count(log, match=r"^(\w+\s?)+$") == {"aaa": 1}
    assert count(log, match="b.*end") == {"b": 1}


def test_terms(engine, put):
    text = "Tea, tea? The <b>green tea</b> &amp; https://example.org/x 500ml sale\n小米手机 * 1\n".encode() * 3
    lists = {"stop_words": put("stop.txt", "sale\n"), "user_dictionary": put("words.txt", "green tea\n小米手机\n")}
    counts = wordcount(put("a.txt", text + b"tea bad\xff\n"), terms=True, **lists, **engine)
    assert list(counts.items()) == [("tea", 7), ("green tea", 3), ("小米手机", 3)]


CATALOGUE = (
    'title,kind,shop\n"Tea, green\ntea",a\\b,north\ntea pot,a\\b,south\ntitle,书,north\n"小米手机 ""pot""",书,north\n'
)


@pytest.mark.parametrize("form", [{}, {"compress": "gzip", "max_file_size": 30}, {"format": "parquet"}])
def test_each_category_of_a_split(engine, put, out, form):
    split(put("a.csv", CATALOGUE), out, key="kind", **form)
    written = bytearray()
    wordcount(out, field=1, terms=True, by_category=True, top=2, write=written.extend, **engine)
    assert written.decode() == "a\\\\b\ttea\t3\na\\\\b\tgreen\t1\n书\tpot\t1\n书\ttitle\t1\n"
    assert wordcount(out, field=3) == wordcount(out, field="shop") == {"north": 3, "south": 1}
    assert wordcount(out) == Counter(
        ["Tea,", "green", "tea", "tea", "pot", "title", "小米手机", '"pot"', "north", "north", "north", "south"]
    )


def test_nested_categories_in_chinese(put, out):
    split(put("a.csv", CATALOGUE), out, key=["shop", "kind"])
    counts = wordcount(out, field="title", by_category=True, chinese=True, lower=True, top=2)
    assert list(counts.items()) == [
        (("north", "a\\b", "tea"), 2),
        (("north", "a\\b", ","), 1),
        (("north", "书", '"'), 2),
        (("north", "书", "pot"), 1),
        (("south", "a\\b", "pot"), 1),
        (("south", "a\\b", "tea"), 1),
    ]


def test_a_split_must_be_whole_and_alone(put, out, tmp_path):
    split(dump := put("a.csv", b"cid,title\n" + b"1,tea\n" * 20 + b"1,bad\xff\n"), out)
    wordcount(out, tmp_path / "words")
    assert (tmp_path / "words/_rejects/part-00000.tsv").read_bytes().split(b"\t")[1::2] == [b"22", b"bad\xff\n"]
    for inputs, options, error, message in [
        (out, {"field": 1}, InputError, "it is a key"),
        (out, {"field": 2, "delimiter": ","}, UsageError, "knows its dialect"),
        (out, {"output": out / "words"}, OutputRefused, "overlaps"),
        ([dump, out], {}, UsageError, "by itself"),
    ]:
        with pytest.raises(error, match=message):
            wordcount(inputs, **options)
    part = out / "cid=1/part-00000.txt"
    part.write_bytes(part.read_bytes().replace(b"tea", b"pot", 1))
    with pytest.raises(InputError, match="has changed"):
        wordcount(out)


def test_a_small_query_prints_its_answer_alone_and_loads_no_arrow(put):
    text = put("a.txt", "a b\n")
    script = f"import catsplit, sys; catsplit.count('{text}'); catsplit.wordcount('{text}'); print(*sys.modules)"
    assert "pyarrow" not in run([sys.executable, "-c", script], env={"PYTHONPATH": str(ROOT / "app")}).stdout.decode()
    assert "Counted 1 line" in catsplit("count", text, "-v").log
    done = catsplit("count", text)
    assert (done.stdout, done.log) == (b"a\t1\n", "")
    assert "twice" in catsplit("wordcount", text, "--field", 1, "--field", 2, status=2).log


def test_a_terminal_gets_no_control_characters(put):
    reader, terminal = pty.openpty()
    subprocess.run([*CATSPLIT, "wordcount", put("a.txt", "\x1b[2J\n")], stdout=terminal, check=True)
    assert os.read(reader, 100) == b"\\x1b[2J\t1\r\n"
    os.close(reader)
    os.close(terminal)


def test_a_closed_pipe_is_a_quiet_exit(put):
    command = [*CATSPLIT, "wordcount", "-q", put("a.txt", "\n".join(map(str, range(100_000))))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
