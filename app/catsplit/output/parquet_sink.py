"""A split's Parquet files. Rows wait in a spill file until their file is complete, so that row groups are large
however many categories there are."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from isal import isal_zlib

from catsplit.formats import Format
from catsplit.formats.table import Table
from catsplit.kernel.blocks import Blocks, Partitioner
from catsplit.kernel.memory import Ints
from catsplit.kernel.rows import Rows
from catsplit.output.manifest import Keys, ParquetColumn
from catsplit.output.names import Naming
from catsplit.output.parquet_values import check_not_ragged, pack, packed_row_ends, schema_of, unpack
from catsplit.output.sink import PartCutter, create_parts, staged_path
from catsplit.output.staged import StagedCategory, StagedFile, measure_file
from catsplit.storage.local import LOCAL, append_to
from catsplit.storage.spill import SpillFile

ROW_GROUP_SIZE = 32 << 20  # before compression

_FOOTER_PER_COLUMN = 512
_UNPACKED_AT_ONCE = 512 << 10  # stays in the cache
_SMALL_FILE = 256 << 10
_DICTIONARY_SAMPLE = 256
_LONG_TEXT = 44  # bytes a value, with its offset; a UUID is shorter
_ONLY_FIELD = np.zeros((1, 2), np.int32)


@dataclass(frozen=True)
class ParquetSink:
    naming: Naming
    format: Format  # of the input
    columns: tuple[ParquetColumn, ...]
    is_selection: bool = False  # so rows need not all have the same fields
    max_size: int | None = None
    header = b""

    @property
    def part_size(self) -> int | None:
        """A packed row is about as large as Parquet stores it before compression."""
        footer = _FOOTER_PER_COLUMN * (len(self.columns) + 1)
        return self.max_size and max(self.max_size - footer, self.max_size // 2, 1)

    @cached_property
    def schema(self) -> pa.Schema:
        return schema_of(self.columns)

    def partitioner(self, expected_size: int) -> Partitioner:
        return _PackingPartitioner(self, expected_size)

    def row_ends(self, block: memoryview) -> Ints:
        return packed_row_ends(block, len(self.columns))

    def open(self, staging: str, keys: Sequence[Keys], most_open: int) -> "ParquetWriter":
        return ParquetWriter(self, staging, keys)


class _PackingPartitioner(Partitioner):
    def __init__(self, sink: ParquetSink, expected_size: int) -> None:
        super().__init__(expected_size)
        self._sink = sink

    def add(self, rows: Rows, categories: Ints, count: int, runs: Ints) -> None:
        format = self._sink.format
        if isinstance(format, Table) and format.is_ragged and not self._sink.is_selection:
            check_not_ragged(rows, format.fields)
        super().add(pack(format, rows, self._sink.columns), categories, count, _ONLY_FIELD)


class _Category:
    def __init__(self) -> None:
        self.extents = array("q")  # the offset and size of each block that waits in the spill file
        self.files: list[StagedFile] = []
        self.rows = self.size = 0  # of those files


class ParquetWriter:
    def __init__(self, sink: ParquetSink, staging: str, keys: Sequence[Keys]) -> None:
        self._sink, self._staging, self._keys, self._cutter = sink, staging, keys, PartCutter(sink)
        self._categories: dict[int, _Category] = defaultdict(_Category)
        self._cleanup, self._is_stopped = ExitStack(), False
        self._spill = self._cleanup.enter_context(SpillFile.unnamed(staging))

    def write(self, blocks: Blocks) -> None:
        offset = self._spill.append(blocks.texts.text).offset
        for number, _, block in blocks.each():
            category = self._categories[number]
            for opens_part, piece in self._cutter.cut(number, block):
                if opens_part and category.extents:
                    self._write_file(category, self._keys[number])
                category.extents.extend((offset, len(piece)))
                offset += len(piece)

    def staged(self) -> Iterator[StagedCategory]:
        for number, category in self._categories.items():
            self._write_file(category, self._keys[number])
            yield StagedCategory(self._keys[number], category.rows, category.size, category.files)
        self.close()  # freeing a large file takes a while, and here other threads do the same

    def stop(self) -> None:
        self._is_stopped = True

    def close(self) -> None:
        self._cleanup.close()

    def _write_file(self, category: _Category, keys: Keys) -> None:
        """Of the rows that wait. A small file is made in memory, since each system call waits for the GIL."""
        path = staged_path(self._sink.naming, keys, len(category.files))
        create_parts(self._staging, [path], not category.files)
        extents, category.extents = category.extents, array("q")
        target, text_size = f"{self._staging}/{path}", sum(extents[1::2])
        is_small, footers = text_size < _SMALL_FILE, list[pq.FileMetaData]()
        groups = self._row_groups(extents)
        group = next(groups)
        options = {"store_schema": False, "metadata_collector": footers, **_encodings(group[0], is_small)}
        with (
            pa.BufferOutputStream() if is_small else pa.OSFile(target, "wb") as stream,
            pq.ParquetWriter(stream, self._sink.schema, **options) as writer,
        ):
            while group:
                writer.write_table(pa.Table.from_batches(group), sum(map(len, group)))
                group.clear()
                group = next(groups, [])
        if is_small:
            append_to(target, data := memoryview(stream.getvalue()))
            size, crc = len(data), isal_zlib.crc32(data)
        else:
            size, crc = measure_file(LOCAL, target, "parquet")
        category.files.append(StagedFile(path, size, text_size, crc, "parquet"))
        category.rows, category.size = category.rows + footers[0].num_rows, category.size + text_size

    def _row_groups(self, extents: "array[int]") -> Iterator[list[pa.RecordBatch]]:
        pairs, group = np.frombuffer(extents, np.int64).reshape(-1, 2), []
        first = unread = filled = 0
        for end, size in enumerate(extents[1::2], 1):
            if (unread := unread + size) >= _UNPACKED_AT_ONCE or end == len(pairs):
                if self._is_stopped:
                    raise CancelledError
                group.append(unpack(self._spill.read_all(pairs[first:end]), self._sink.columns))
                first, unread, filled = end, 0, filled + unread
                if filled >= ROW_GROUP_SIZE or end == len(pairs):
                    yield group
                    group, filled = [], 0


def _encodings(first: pa.RecordBatch, is_small: bool) -> dict[str, list[str] | bool]:
    """Which columns get a dictionary, and which get statistics. Choosing costs a small file more than it saves."""
    if is_small or len(first) < _DICTIONARY_SAMPLE:
        return {"use_dictionary": False}
    # Trying a dictionary on a column of distinct values doubles its cost.
    sample, names = first.slice(0, _DICTIONARY_SAMPLE), first.column_names
    repeating = [name for name in names if 2 * len(sample[name].unique()) <= len(sample)]
    # No reader can skip rows by the least and greatest of long texts, and finding those takes a tenth of the time.
    short = [name for name in names if first[name].nbytes <= _LONG_TEXT * len(first)]
    return {"use_dictionary": repeating, "write_statistics": short}
