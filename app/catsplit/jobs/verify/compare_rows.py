"""Proving that a split holds exactly its inputs' rows.

The inputs are split again, and nothing is written: each category keeps only its totals, which are its number of rows,
their bytes, and the CRC-32 of those in input order. The files must give the same totals.
"""

from collections.abc import Mapping

from isal import isal_zlib

from catsplit.core.text import counted, printable, quoted
from catsplit.engines import Engine
from catsplit.input.sources import Source
from catsplit.jobs.finished import FinishedOutput
from catsplit.jobs.split import Total
from catsplit.jobs.split_reader import SplitReader
from catsplit.jobs.verify.batches import plan_batches
from catsplit.jobs.verify.check_files import MeasuredFile, shown_files
from catsplit.jobs.verify.totals import RowTotals, sum_of_rejects, total_batch, total_parquet_files
from catsplit.output.manifest import Category, SplitManifest

_READ_SIZE = 1 << 20


def compare_rows(
    engine: Engine, split: FinishedOutput[SplitManifest], files: Mapping[str, MeasuredFile], sources: list[Source]
) -> tuple[list[str], int]:
    """A phrase for each difference, and the number of the inputs' rows that --replace has replaced."""
    manifest, reader = split.manifest, SplitReader.of(split.manifest)
    batches, absent = plan_batches(manifest, sources, engine.locate)
    expected, replaced = RowTotals(), 0
    for batch in batches:
        totals = total_batch(engine, batch, reader)
        if batch.replaces:
            replaced += expected.written.clear(totals.written.by_category())
        if not batch.lists_rejects:
            totals.rejects = totals.rejects_sum = 0
        expected.add(totals)

    if reader.parquet:
        stored = total_parquet_files(engine, reader, manifest.categories, {n: f.source for n, f in files.items()})
        found = stored.written.by_category()
    else:
        found = {each.path: _text_total(each, files, reader.kept.header_line) for each in manifest.categories}
    wanted, differences = expected.written.by_category(), []
    for category in manifest.categories:
        has, total = found.get(category.path, Total()), wanted.pop(category.path, Total())
        if rows := next((rows for rows in (has.rows, category.rows) if rows != total.rows), None):
            differences.append(f"{shown_files(category)} has {counted(rows, 'row')}, and the input {total.rows:,}")
        elif has != total:
            differences.append(f"{shown_files(category)} has other rows than the input, or another order")
    for keys, total in sorted(wanted.items()):
        differences.append(f"no file has the input's {counted(total.rows, 'row')} of {quoted('/'.join(keys))}")
    if expected.rejects != manifest.rows.rejected:
        differences.append(
            f"there are {counted(manifest.rows.rejected, 'reject')}, and the input has {expected.rejects:,}"
        )
    elif expected.rejects_sum != _stored_rejects_sum(split):
        differences.append("the rejects are other rows than the input's")
    hints = [f"no input has the text that the split read from {printable(path)}" for path in dict.fromkeys(absent)]
    return (hints[:5] + differences if differences else []), replaced


def _text_total(category: Category, files: Mapping[str, MeasuredFile], header: bytes) -> Total:
    """CRCs are linear, so the header's share is taken out of each file's without reading it again."""
    size = crc = 0
    for file in map(files.__getitem__, category.files):
        body_size = max(file.size - len(header), 0)
        body_crc = isal_zlib.crc32_combine(isal_zlib.crc32(header), file.crc32, body_size) if header else file.crc32
        size, crc = size + body_size, isal_zlib.crc32_combine(crc, body_crc, body_size) if size else body_crc
    return Total(category.rows, size, crc)


def _stored_rejects_sum(split: FinishedOutput[SplitManifest]) -> int:
    total = 0
    for name in split.manifest.files:
        with split.storage.open(f"{split.folder}/{name}") as file:
            while lines := file.read(_READ_SIZE) + file.readline():
                total += sum_of_rejects(lines)
    return total
