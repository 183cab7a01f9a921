"""A reducer's categories as `OUT/<key>.txt`, named, checked and published as the split does it."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

import numpy as np

from catsplit.core.arrays import Ints, binary_array
from catsplit.core.blocks import REJECTS_KEY, Blocks
from catsplit.core.dialect import Dialect
from catsplit.core.errors import InputError
from catsplit.core.rejects import by_reason
from catsplit.core.tally import KeyTotals, Ledger, Tally
from catsplit.core.text import counted, shown_path
from catsplit.input.plan import pack
from catsplit.jobs.filters.mapper import KEY_AND_VALUE
from catsplit.jobs.filters.records import unpack_lines
from catsplit.jobs.filters.spool import Spool, Summary
from catsplit.jobs.split.finish import name_categories
from catsplit.output.appender import Appender
from catsplit.output.manifest import new_manifest, seconds_since
from catsplit.output.names import REJECTS, Naming, part_name
from catsplit.output.parts import Parts
from catsplit.output.publish import Publication

log = logging.getLogger("catsplit.filters")

_NAMING = Naming("flat")
_SETTINGS = {"layout": "flat", "key_name": "cid", "keep_key": False, "max_file_size": None, "compress": None}
_REJECTS_FILE = f"{REJECTS}/{part_name(0)}.tsv"
_BATCH_SIZE = 1 << 20


def publish_files(
    spool: Spool, summaries: list[Summary], tally: Tally, target: Publication, engine: dict[str, str], started: datetime
) -> None:
    dialect, settings = _agreed(summaries)
    parts, ledger = Parts(dialect or KEY_AND_VALUE, settings["keep_key"], None), Ledger()
    keys = [key for key in spool.keys if key != REJECTS_KEY]
    rows, sizes = np.zeros((2, len(keys)), np.int64)
    with Appender(target.staging, _NAMING, parts) as appender:
        appender.append(_batches(spool, keys, rows, sizes))
        staged = appender.staged
    ledger.add(replace(tally, categories=KeyTotals(binary_array(keys), rows, sizes)))
    categories, moves = name_categories(ledger, staged, _NAMING, len(parts.header), [])

    files = [_REJECTS_FILE] if tally.rejected else []
    for name in files:
        with target.storage.create(f"{target.staging}/{name}") as file:
            file.writelines(unpack_lines(text) for _, text in spool.blocks(REJECTS_KEY))
    described = {"settings": settings, "dialect": dialect and dialect.to_json(), "files": files}
    inputs = [summary["input"] for summary in summaries]
    manifest = new_manifest("split", tally, engine, started, **described, inputs=inputs, categories=categories)
    target.publish(manifest, moves | {name: name for name in files})

    output = shown_path(target.output)
    if tally.rejected:
        log.warning("Rejects: %s; see %s/%s", by_reason(tally), output, _REJECTS_FILE)
    written, held = counted(tally.written, "row"), counted(len(keys), "category", "categories")
    log.info("Wrote %s in %.1f s; %s has %s", written, seconds_since(started), output, held)


def _agreed(summaries: list[Summary]) -> tuple[Dialect | None, Summary]:
    """The mappers' dialect and settings. Only a mapper at the start of a file has seen the header."""
    dialects = [Dialect.from_json(summary["dialect"]) for summary in summaries if summary["dialect"]]
    fullest = max(dialects, key=lambda dialect: len(dialect.header), default=None)
    for dialect in dialects:
        if fullest and dialect not in (fullest, replace(fullest, header=())):
            raise InputError(
                f"The mappers read their inputs differently: {fullest}; and {dialect}.\n"
                "Give them all the same header, and the same --delimiter, --fields and --quoting."
            )
    if len({summary["settings"]["keep_key"] for summary in summaries}) > 1:
        raise InputError("Only some of the mappers had --keep-key. Give it to all or none.")
    return fullest, _SETTINGS | (summaries[0]["settings"] if summaries else {})


def _batches(spool: Spool, keys: list[bytes], rows: Ints, sizes: Ints) -> Iterator[Blocks]:
    """Also adds up each key's `rows` and `sizes`."""
    blocks = ((index, count, unpack_lines(text)) for index, key in enumerate(keys) for count, text in spool.blocks(key))
    for batch in pack(blocks, lambda block: len(block[2]), _BATCH_SIZE):
        indices, counts, texts = map(list, zip(*batch, strict=True))
        np.add.at(rows, indices, counts)
        np.add.at(sizes, indices, list(map(len, texts)))
        yield Blocks(binary_array([keys[index] for index in indices]), binary_array(texts), np.array(counts))
