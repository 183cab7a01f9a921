"""The last step of a split on any engine: check what was staged against the ledger, and give it its names."""

from typing import Any

from isal import igzip

from catsplit.core.blocks import REJECTS_KEY
from catsplit.core.errors import CatsplitError
from catsplit.core.tally import Ledger
from catsplit.core.text import quoted
from catsplit.input.sources import Source
from catsplit.output.names import REJECTS, Naming, part_name, part_token, token
from catsplit.output.parts import Staged, StagedPart
from catsplit.output.publish import Publication
from catsplit.output.rejects import reject_lines, staged_rejects

Category = dict[str, Any]

_NEW: Category = {"rows": 0, "bytes": 0, "files": []}


def name_categories(
    ledger: Ledger, staged: Staged, naming: Naming, header_size: int, earlier: list[Category]
) -> tuple[list[Category], dict[str, str]]:
    """The manifest's categories, `earlier` ones included, and the final name of each staged file."""
    totals = {key.decode(): (rows, size) for key, rows, size in ledger.total.categories if key != REJECTS_KEY}
    categories = {category["key"]: category for category in earlier}
    names = naming.assign(totals, {key: naming.name_in(category["files"][0]) for key, category in categories.items()})
    moves: dict[str, str] = {}
    for key, (rows, size) in totals.items():
        parts = _parts_of(key, staged)
        size += header_size * len(parts)
        old = categories.get(key, _NEW)
        files, unwritten = list(old["files"]), size
        for part in parts:
            files.append(naming.path(names[key], len(files)))
            moves[part.path] = files[-1]
            unwritten -= part.size
        if not parts or (unwritten and not naming.compress):
            raise _mismatch(f"the category {quoted(key)}")
        categories[key] = {"key": key, "rows": old["rows"] + rows, "bytes": old["bytes"] + size, "files": files}
    if len(moves) != len(staged.keys() - {REJECTS}) or sum(rows for rows, _ in totals.values()) != ledger.total.written:
        raise _mismatch("the number of files or rows")
    return [categories[key] for key in sorted(categories)], moves


def write_rejects(ledger: Ledger, staged: Staged, sources: list[Source], target: Publication, number: int) -> list[str]:
    """The rejects files that this run adds, under their final names."""
    expected, storage = ledger.total.rejected.total(), target.storage
    if not expected:
        return []
    if REJECTS not in staged:
        raise _mismatch("the rejects")
    names, first_lines = {source.index: source.name for source in sources}, ledger.first_lines()
    path, final = staged[REJECTS].path, f"{REJECTS}/{part_name(number)}.tsv"
    with storage.open(f"{target.staging}/{path}") as raw, storage.create(f"{target.staging}/{final}") as file:
        for batch in staged_rejects(igzip.open(raw) if path.endswith(".gz") else raw):
            file.write(reject_lines(batch, names, first_lines))
            expected -= len(batch)
    if expected:
        raise _mismatch("the rejects")
    storage.remove(f"{target.staging}/{path.partition('/')[0]}")
    return [final]


def _parts_of(key: str, staged: Staged) -> list[StagedPart]:
    name, parts = token(key.encode()), list[StagedPart]()
    while part := staged.get(part_token(name, len(parts))):
        parts.append(part)
    return parts


def _mismatch(what: str) -> CatsplitError:
    return CatsplitError(
        f"What was written does not match what was read, in {what}, so nothing was published.\n"
        "Check that all executors share the output's disk and that no other run writes there."
    )
