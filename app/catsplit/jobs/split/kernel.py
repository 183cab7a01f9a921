"""From a chunk to its blocks, on any engine."""

from dataclasses import dataclass

import pyarrow as pa

from catsplit.core.blocks import REJECTS_KEY, Blocks, group_rows, reject_block
from catsplit.core.chunk import Chunk
from catsplit.core.errors import InputError
from catsplit.core.parse import Parser
from catsplit.core.tally import Tally

DEFAULT_MAX_CATEGORIES = 200_000


@dataclass(frozen=True)
class Kernel:
    parser: Parser
    keep_key: bool

    def __call__(self, chunk: Chunk) -> tuple[list[Blocks], Tally]:
        parsed = self.parser(chunk)
        blocks = [group_rows(parsed, self.parser.dialect, self.keep_key)] if len(parsed.rows) else []
        if parsed.rejects is not None:
            blocks.append(reject_block(parsed.rejects))
        return blocks, parsed.tally


def check_categories(limit: int, keys: pa.BinaryArray) -> None:
    if len(keys) > limit and len(keys) - (REJECTS_KEY in keys.to_pylist()) > limit:
        raise InputError(
            f"The key has more than {limit:,} distinct values, and each would get a file.\n"
            "Check --key with --dry-run, or raise --max-categories."
        )
