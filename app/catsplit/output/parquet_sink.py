"""A split's Parquet files. Rows wait in a spill file until they fill a row group or the input ends, so that row groups
are large however many categories there are."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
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
from catsplit.kernel.strings import Strings
from catsplit.output.manifest import Keys, ParquetColumn
from catsplit.output.names import Naming
from catsplit.output.parquet_values import check_not_ragged, pack, packed_row_ends, schema_of, unpack
from catsplit.output.sink import PartCutter, create_parts, staged_path
from catsplit.output.staged import StagedCategory, StagedFile, measure_file
from catsplit.storage.local import LOCAL, append_to
from catsplit.storage.spill import SpillFile

ROW_GROUP_SIZE = 32 << 20  # before compression

_FOOTER_PER_COLUMN = 512
_MOST_BEGUN = 2  # files that a writer fills while the input is still being read; each holds some megabytes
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
    segment_scale = 4  # the other threads need rows to parse while one encodes a row group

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


class _Part:
    """One file."""

    def __init__(self) -> None:
        self.extents = array("q")  # the offset and size of each block that waits in the spill file
        self.waiting = self.text_size = self.rows = 0
        self.file: _Encoder | None = None
        self.staged: StagedFile | None = None


class ParquetWriter:
    def __init__(self, sink: ParquetSink, staging: str, keys: Sequence[Keys]) -> None:
        self._sink, self._staging, self._keys, self._cutter = sink, staging, keys, PartCutter(sink)
        self._parts: dict[int, list[_Part]] = defaultdict(list)
        self._begun: set[int] = set()  # the categories whose last part has row groups already
        self._cleanup = ExitStack()
        self._spill = self._cleanup.enter_context(SpillFile.unnamed(staging))

    def write(self, blocks: Blocks) -> None:
        offset = self._spill.append(blocks.texts.text).offset
        for category, _, block in blocks.each():
            parts = self._parts[category]
            for opens_part, piece in self._cutter.cut(category, block):
                if opens_part:
                    if parts:
                        self._complete(category)
                    parts.append(_Part())
                part, size = parts[-1], len(piece)
                part.extents.extend((offset, size))
                part.waiting, offset = part.waiting + size, offset + size
                if part.waiting >= ROW_GROUP_SIZE and (category in self._begun or len(self._begun) < _MOST_BEGUN):
                    self._begun.add(category)
                    self._write_waiting(category)

    def staged(self) -> Iterator[StagedCategory]:
        for category, parts in self._parts.items():
            self._complete(category)
            rows, size = sum(part.rows for part in parts), sum(part.text_size for part in parts)
            yield StagedCategory(self._keys[category], rows, size, [part.staged for part in parts if part.staged])
        self._cleanup.close()  # freeing a large file takes a while, and here other threads do the same

    def close(self) -> None:
        for parts in self._parts.values():
            if parts[-1].file:
                with suppress(pa.ArrowException, OSError):  # the run has failed already
                    parts[-1].file.close()
        self._cleanup.close()

    def _write_waiting(self, category: int) -> "_Encoder":
        part = self._parts[category][-1]
        batches, filled = [], 0
        for packed in self._read_back(part.extents):
            batches.append(unpack(packed, self._sink.columns))
            filled, part.waiting = filled + len(packed.text), part.waiting - len(packed.text)
            if filled >= ROW_GROUP_SIZE or not part.waiting:
                if not part.file:
                    keys, number = self._keys[category], len(self._parts[category]) - 1
                    path = staged_path(self._sink.naming, keys, number)
                    create_parts(self._staging, [path], not number)
                    part.file = _Encoder(self._staging, path, batches[0], is_small=filled < _SMALL_FILE)
                table = pa.Table.from_batches(batches)
                part.file.writer.write_table(table, len(table))
                batches, filled, part.text_size = [], 0, part.text_size + filled
        part.extents = array("q")
        assert part.file
        return part.file

    def _complete(self, category: int) -> None:
        part, file = self._parts[category][-1], self._write_waiting(category)
        size, crc = file.close()
        part.rows, part.file = file.footers[0].num_rows, None
        part.staged = StagedFile(file.path, size, part.text_size, crc, "parquet")
        self._begun.discard(category)

    def _read_back(self, extents: "array[int]") -> Iterator[Strings]:
        pairs, first, filled = np.frombuffer(extents, np.int64).reshape(-1, 2), 0, 0
        for end, size in enumerate(extents[1::2], 1):
            if (filled := filled + size) >= _UNPACKED_AT_ONCE or end == len(pairs):
                yield self._spill.read_all(pairs[first:end])
                first, filled = end, 0


class _Encoder:
    """pyarrow's writer for one file. A small one is made in memory, since each system call waits for the GIL."""

    def __init__(self, staging: str, path: str, first: pa.RecordBatch, is_small: bool) -> None:
        self.path, self._target, self._is_small = path, f"{staging}/{path}", is_small
        self._stream = pa.BufferOutputStream() if is_small else pa.OSFile(self._target, "wb")
        self.footers: list[pq.FileMetaData] = []
        self.writer = pq.ParquetWriter(
            self._stream,
            first.schema,
            store_schema=False,
            metadata_collector=self.footers,
            **_encodings(first, is_small),
        )

    def close(self) -> tuple[int, int]:
        """Returns the file's size and CRC."""
        with self._stream:
            self.writer.close()
        if not self._is_small:
            return measure_file(LOCAL, self._target, "parquet")
        data = self._stream.getvalue()
        append_to(self._target, memoryview(data))
        return len(data), isal_zlib.crc32(data)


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
