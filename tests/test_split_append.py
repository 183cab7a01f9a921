"""Building on a result: `--append` adds each row once, and `--replace` swaps whole categories."""

import gzip
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

import catsplit
from catsplit import InputError, OutputRefused
from commands import ROOT
from commands import catsplit as command
from outputs import manifest_of, rejects_of, tables_of, texts_of


def test_a_growing_glob(engine, put, out, tmp_path):
    monday = "".join(f"Tea\t{number}\n" for number in range(3000))
    catsplit.split(put("day1.tsv", monday), out)
    put("day2.tsv.gz", gzip.compress(monday.encode()))
    put("day3.tsv", monday + "tea\t1\nbroken\n")
    put("day4.tsv", monday + "tea\t1\nbroken\n")
    for _ in range(2):
        manifest = catsplit.split(tmp_path / "day*", out, append=True, **engine)
        assert texts_of(out) == {"Tea": monday.replace("Tea\t", ""), "tea": "1\n"}
    assert manifest["rows"] == {"read": 3002, "written": 3001, "rejected": 1, "skipped": 0}
    assert manifest["categories"][0]["files"] == ["cid=Tea/part-00000.txt"]
    assert rejects_of(out) == f"{tmp_path}/day3.tsv\t3002\twrong field count\tbroken\n".encode()


@pytest.mark.parametrize("header", ["", "cid\tid\n", f"cid\t{'name' * 1200}\n"], ids=["none", "short", "long"])
@pytest.mark.parametrize("ending", ["3\tb\n", "3\tb\n3\tc\n"], ids=["same size", "longer"])
def test_a_correction_is_refused_until_it_replaces_and_may_then_grow(header, ending, put, out):
    def add(last_rows, **mode):
        os.utime(path := put("dump.tsv", header + ROWS + last_rows), (0, 0))
        return catsplit.split(path, out, header=bool(header), **mode)["rows"]["written"]

    add("3\ta\n", append=True)
    with pytest.raises(InputError, match=r"(?s)same rows as .*dump.tsv.* differs later.*--replace"):
        add(ending, append=True)
    assert add("", replace=True) == 2001  # shorter than the text that it corrects
    assert add("4\ta\n", append=True) == 2002


@pytest.mark.parametrize("name", ["fix.tsv", "copy.tsv"])
def test_an_input_that_replaced_only_some_categories_is_not_taken_as_added(name, put, out, tmp_path):
    catsplit.split(put("day1.tsv", "7\ta\n8\tb\n"), out)
    put("copy.tsv", "7\tc\n9\td\n")
    catsplit.split(put("fix.tsv", "7\tc\n9\td\n"), out, replace=True, only=["7"])
    with pytest.raises(InputError, match="Only some categories"):
        catsplit.split(tmp_path / name, out, append=True)
    catsplit.split(tmp_path / name, out, replace=True)
    catsplit.split(tmp_path / name, out, append=True)
    assert texts_of(out) == {"7": "c\n", "8": "b\n", "9": "d\n"}


def test_standard_input_is_added_once(out):
    for data in (b"8\ta\n", b"8\tb\n", b"8\ta\n"):
        command("split", "-", "-o", out, "--append", input=data)
    assert texts_of(out) == {"8": "a\nb\n"}


def test_settings_dialect_rejects_and_the_users_files_carry_over(put, out):
    catsplit.split(put("a.csv", "n,kind\n1,x\n2,\n"), out, key="kind", key_name="kind", keep_key=True, compress="gzip")
    notes = put("out/notes.txt", "mine")
    catsplit.split(put("b.csv", "n,kind\n3,x\n4,\n"), out, append=True)
    assert notes.read_text() == "mine"
    notes.unlink()
    assert texts_of(out) == {"x": "n,kind\n1,x\nn,kind\n3,x\n"}
    assert (out / "kind=x/part-00001.txt.gz").exists()
    assert [line.rpartition(b"\t")[2] for line in rejects_of(out).splitlines()] == [b"2,", b"4,"]


@pytest.mark.parametrize(
    ("data", "options", "error"),
    [("3,b\n", {}, InputError), ("3\tb\n", {"key": 2}, OutputRefused), ("3\tb\n", {"keep_key": True}, OutputRefused)],
)
def test_what_does_not_fit_is_refused(data, options, error, put, out):
    catsplit.split(put("a.tsv", "8\ta\n"), out)
    with pytest.raises(error):
        catsplit.split(put("b.tsv", data), out, append=True, **options)
    assert texts_of(out) == {"8": "a\n"}


ROWS = "".join(f"{number % 3}\t{number}\n" for number in range(2000))


def split_of(rows):
    texts = {}
    for key, _, rest in (row.partition("\t") for row in rows.splitlines()):
        texts[key] = texts.get(key, "") + rest + "\n"
    return texts


@settings(max_examples=40)
@given(
    some.lists(some.lists(some.sampled_from([1, 2, 585, 586, 587, 1500, 2000]), min_size=1, max_size=3), max_size=3),
    some.sampled_from(["\n", "\r\n"]),
    some.booleans(),
    some.sampled_from([".tsv", ".tsv.gz"]),
)
def test_copies_of_a_growing_file_add_each_row_once(batches, line_end, has_last_end, suffix):
    lines, longest = [f"{number % 3}\t{number:04}" for number in range(2000)], 0
    with tempfile.TemporaryDirectory() as folder:
        out, paths = Path(folder, "out"), []
        for batch in batches:
            for count in [max(count, longest) for count in batch]:
                data = ("\ufeff" + line_end.join(lines[:count]) + line_end * has_last_end).encode()
                paths.append(Path(folder, f"{len(paths)}{suffix}"))
                paths[-1].write_bytes(gzip.compress(data) if suffix.endswith(".gz") else data)
            longest = max(longest, *batch)
            catsplit.split(paths, out, append=True)
            assert texts_of(out) == split_of("\n".join(lines[:longest]))


def test_a_grown_file_keeps_its_header_and_line_numbers(engine, put, out):
    for more in ("", "7\t1\n", "7\t1\nbroken\n7\t2\n"):
        manifest = catsplit.split(path := put("log.tsv", "cid\tid\n" + ROWS + more), out, append=True, **engine)
    assert texts_of(out) == {key: "id\n" + rows for key, rows in split_of(ROWS).items()} | {"7": "id\n1\nid\n2\n"}
    assert manifest["rows"] == {"read": 2004, "written": 2002, "rejected": 1, "skipped": 1}
    assert rejects_of(out) == f"{path}\t2003\twrong field count\tbroken\n".encode()


def test_a_grown_pipe_adds_its_new_rows(out):
    for rows in (ROWS, ROWS + "7\t1\n", ROWS):
        command("split", "-", "-o", out, "--append", input=rows.encode())
    assert texts_of(out) == split_of(ROWS + "7\t1\n")


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (ROWS[:-2], ROWS, "inside a row"),
        ('1,a\n1,b\n1,c\n1,d\n2,"e\n', '1,a\n1,b\n1,c\n1,d\n2,"e\n3,f"\n4,g\n', "inside a row"),
        (ROWS + "7\t1\n", ROWS, "shorter"),
    ],
    ids=["cut in a field", "cut in quotes", "shrunk"],
)
def test_a_text_that_would_repeat_or_halve_a_row_is_refused(first, second, message, put, out):
    before = catsplit.split(put("a.txt", first), out)
    with pytest.raises(InputError, match=message):
        catsplit.split(put("b.txt", second), out, append=True)
    assert manifest_of(out) == before


@pytest.mark.parametrize("header", ["", "cid\tid\n", f"cid\t{'name' * 1200}\n"], ids=["none", "short", "long"])
@pytest.mark.parametrize("count", [10, 2000])
@pytest.mark.parametrize(
    ("added", "refused"),
    [("a b", "ab"), ("a b", "aB"), ("a ab", "b"), ("ab", "a"), ("a", "A"), ("A", "ab"), ("abc", "abd")],
    ids=["full export", "mixed ends", "late part", "shorter", "to CRLF", "to LF and grown", "differs later"],
)
def test_rows_that_came_in_another_text_are_refused(added, refused, count, header, put, out):
    parts = {name: "".join(f"{n % 3}\t{name}{n}\n" for n in range(count)) for name in "abcd"}
    parts |= {name.upper(): text.replace("\n", "\r\n") for name, text in parts.items()}

    def add(names):
        path = put("export.tsv", header + "".join(map(parts.get, names)))
        return catsplit.split(path, out, append=True, header=bool(header))

    before = [add(names) for names in added.split()][-1]
    with pytest.raises(InputError, match="added twice"):
        add(refused)
    assert manifest_of(out) == before


def test_a_log_may_grow_by_its_own_first_rows(put, out):
    for times in (1, 2, 3):
        assert catsplit.split(put("a.tsv", ROWS * times), out, append=True)["rows"]["written"] == 2000 * times


def test_a_copy_between_two_added_ones_is_refused(put, out):
    for rows in (ROWS, ROWS + "7\t1\n7\t2\n"):
        catsplit.split(put("log.tsv", rows), out, append=True)
    with pytest.raises(InputError, match="shorter"):
        catsplit.split(put("copy.tsv", ROWS + "7\t1\n"), out, append=True)


@pytest.mark.parametrize("header_size", [10, 3000, 4090, 5000])
@pytest.mark.parametrize("rows", [1, 2000])
def test_a_header_alone_does_not_make_texts_alike(header_size, rows, put, out):
    for night in range(3):
        path = put("night.tsv", f"cid\t{'n' * header_size}\n" + f"1\t{night}\n" * rows)
        assert catsplit.split(path, out, append=True, header=True)["rows"]["written"] == rows * (night + 1)


def test_the_encoding_and_header_describe_one_batch(put, out):
    first = put("a.tsv", "cid\ttitle\n8\t绿茶\n".encode("gb18030"))
    catsplit.split(first, out, encoding="gb18030")
    catsplit.split([first, put("b.tsv", "8\t红茶\n")], out, append=True, header=False)
    with pytest.raises(InputError, match="--encoding"):
        catsplit.split(put("c.tsv", "cid\ttitle\n8\t白茶\n".encode("gb18030")), out, append=True)
    assert texts_of(out) == {"8": "title\n绿茶\ntitle\n红茶\n"}


@pytest.mark.parametrize("mode", ["append", "replace"])
def test_many_folders_keep_their_files_and_modes(mode, put, out):
    rows = "".join(f"{key}\ta\n" for key in range(200))
    catsplit.split(put("a.tsv", rows), out)
    modes = {out / "cid=5": 0o700, out / "cid=150": 0o750}
    for folder, bits in modes.items():
        folder.chmod(bits)
    catsplit.split(put("b.tsv", "5\tb\n"), out, **{mode: True})
    assert texts_of(out) == split_of(rows) | {"5": "a\nb\n" if mode == "append" else "b\n"}
    assert {folder: folder.stat().st_mode & 0o777 for folder in modes} == modes


@pytest.mark.parametrize("mode", ["append", "replace"])
@pytest.mark.parametrize("stored", ["format-1", "format-2"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("x\n")], ids=["lost", "altered"])
def test_a_damaged_output_is_refused_until_it_is_mended(mode, stored, damage, put, out):
    shutil.copytree(ROOT / "tests/stored" / stored, out)
    damage(out / "cid=007/part-00000.txt")
    with pytest.raises(OutputRefused, match="cid=007"):
        catsplit.split(put("b.tsv", "7\t1\tweb\t新\n"), out, **{mode: True})
    catsplit.split(put("c.tsv", "007\t1\tweb\t新\n"), out, replace=True)
    assert texts_of(out)["007"] == "1\tweb\t新\n"


def test_replace_swaps_whole_categories_and_can_be_repeated(engine, put, out):
    days = [put("a.tsv", "Tea\ta\n5\ta\n\tbad\n"), put("b.tsv", "Tea\tb\n")]
    for day in days:
        catsplit.split(day, out, append=True, compress="gzip", header=False)
    fix, manifests = put("fix.tsv", "Tea\tfixed\n\ntea\tnew\n\tworse\n"), []
    for _ in range(2):
        manifests.append(catsplit.split(fix, out, replace=True, **engine) | {"timings": None})
        assert texts_of(out) == {"Tea": "fixed\n", "5": "a\n", "tea": "new\n"}
    assert manifests[0] == manifests[1]
    assert manifests[0]["rows"] == {"read": 6, "written": 3, "rejected": 2, "skipped": 1}
    assert len(rejects_of(out).splitlines()) == 2

    catsplit.split([*days, fix], out, append=True)
    assert texts_of(out)["Tea"] == "fixed\n"
    catsplit.split(days, out, replace=True, header=False)
    assert texts_of(out) == {"Tea": "a\nb\n", "5": "a\n", "tea": "new\n"}


@pytest.mark.parametrize("options", [{"key": 2}, {"key_name": "kind"}, {"compress": "gzip"}, {"delimiter": ","}])
def test_replace_refuses_other_settings(options, put, out):
    catsplit.split(put("a.tsv", "8\ta\n"), out)
    with pytest.raises(OutputRefused, match="--replace cannot change"):
        catsplit.split(put("b.tsv", "8\tb\n"), out, replace=True, **options)
    assert texts_of(out) == {"8": "a\n"}


def test_a_folder_keeps_the_name_that_an_earlier_release_gave_it(put, out):
    catsplit.split(put("a.tsv", "a|b\t1\n"), out)
    (out / "cid=a|b").rename(out / "cid=a%7Cb")
    put("out/_manifest.json", (out / "_manifest.json").read_text().replace("cid=a|b", "cid=a%7Cb"))
    for mode in ("append", "replace"):
        catsplit.split(put("b.tsv", f"a|b\t{mode}\n"), out, **{mode: True})
        assert [path.name for path in out.glob("cid=*")] == ["cid=a%7Cb"]


@pytest.mark.parametrize("stored", ["format-1", "format-2"])
def test_a_stored_output_still_opens(stored, put, out):
    shutil.copytree(ROOT / "tests/stored" / stored, out)
    before = texts_of(out)
    catsplit.split([ROOT / "examples/products.tsv", put("new.tsv", "7\t1\tweb\t新\n")], out, append=True)
    assert texts_of(out) == before | {"7": before["7"] + "1\tweb\t新\n"}
    assert manifest_of(out)["rows"]["rejected"] == 3


@pytest.mark.parametrize("stored", ["format-2-parquet", "format-2-nested"])
def test_stored_parquet_and_nested_outputs_still_open(stored, put, out):
    shutil.copytree(ROOT / "tests/stored" / stored, out)
    is_parquet = stored.endswith("parquet")
    before = (read := tables_of if is_parquet else texts_of)(out)
    catsplit.split([ROOT / "examples/products.tsv", put("new.tsv", "7\t1\tweb\t新\n")], out, append=True)
    key, row = ("7", [{"id": 1, "source": "web", "title": "新"}]) if is_parquet else ("web/7", "1\t新\n")
    assert read(out) == before | {key: before.get(key, row[:0]) + row}
    assert len(before) >= 5 and manifest_of(out)["rows"]["rejected"] == 3
