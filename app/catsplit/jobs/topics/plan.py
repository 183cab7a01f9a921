"""Which categories each task models, and from which files."""

from dataclasses import dataclass
from typing import Any

from catsplit.core.errors import InputError
from catsplit.core.text import shown_path
from catsplit.input.plan import pack
from catsplit.input.sources import Source
from catsplit.storage import Storage

# In titles fitted. Batches do not depend on the number of cores, since each becomes a file of assignments.
_SMALLEST_BATCH, _LARGEST_BATCH = 2_000, 100_000
_BATCHES = 128
_WORK_OF_A_MODEL, _ROWS_READ_PER_TITLE = 100, 50


@dataclass(frozen=True)
class Category:
    key: str
    rows: int
    sources: list[Source]
    work: int


Batch = list[Category]


def find_categories(
    storage: Storage, folder: str, listed: list[dict[str, Any]], most_titles: int | None = None
) -> list[Category]:
    """`listed` are categories of the manifest, and of each, up to `most_titles` will be cut into words."""

    def find(numbered: tuple[int, str]) -> Source:
        index, path = numbered
        if not (entry := storage.stat(path)) or entry.size is None:
            raise InputError(f"The split has lost {shown_path(path)}. Split again with --overwrite.")
        return Source(index, entry.path, entry.size, entry.stamp, storage.is_local)

    def describe(key: str, rows: int, files: list[str]) -> Category:
        work = _WORK_OF_A_MODEL + min(rows, most_titles or rows) + rows // _ROWS_READ_PER_TITLE
        return Category(key, rows, [next(sources) for _ in files], work)

    paths = (f"{folder}/{name}" for category in listed for name in category["files"])
    sources = iter(storage.map(find, enumerate(paths)))
    return [describe(category["key"], category["rows"], category["files"]) for category in listed]


def make_batches(categories: list[Category]) -> list[Batch]:
    """Runs of categories with about equal work."""
    share = sum(category.work for category in categories) // _BATCHES
    return list(pack(categories, lambda category: category.work, min(max(share, _SMALLEST_BATCH), _LARGEST_BATCH)))


def deal_batches(batches: list[Batch], least_tasks: int) -> list[int]:
    """Each batch's task. Small neighbours share one, where starting a task is costly."""
    work = [sum(category.work for category in batch) for batch in batches]
    groups = pack(work, int, min(sum(work) // least_tasks, _LARGEST_BATCH))
    return [task for task, group in enumerate(groups) for _ in group]
