"""`wordcount` and `count` as filters. Their lines are plain `item<TAB>count`, so any script can be the other half."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from catsplit.core.errors import InputError
from catsplit.core.rejects import RejectLimit
from catsplit.core.text import quoted
from catsplit.formats import Format
from catsplit.input.pieces import DEFAULT_MAX_LINE_SIZE, Reading
from catsplit.input.sources import STDIN
from catsplit.input.streams import warn_if_cut
from catsplit.jobs.counts import CountJob, CountSettings, Found, Items, count, wordcount
from catsplit.jobs.filters import PAIRS, filter_engine, hadoop
from catsplit.jobs.run import Request, Setup, Write, run_on
from catsplit.kernel.counting import Counts, byte_order, parse_counts
from catsplit.kernel.memory import BACKSLASH, TAB
from catsplit.kernel.rows import GOOD, Rows, index_text
from catsplit.kernel.strings import Spans, Strings
from catsplit.kernel.utf8 import SEPARATOR
from catsplit.output.publish import Mode

_UNESCAPED = {rb"\t": b"\t", rb"\n": b"\n", rb"\r": b"\r", rb"\\": b"\\", b"\t": bytes([SEPARATOR])}
_ESCAPE = re.compile(b"|".join(map(re.escape, _UNESCAPED)))


def map_counts(job: str, write: Write, header: bool | None = None, **options: Any) -> None:
    """The mapper combines all its pairs. So it leaves little to sort, and if it fails it has written nothing."""
    header = hadoop.header_hint(header, options.get("field"), options.get("input_format"), "--field")
    function = wordcount if job == "wordcount" else count
    manifest = function(STDIN, write=write, header=header, allow_empty=hadoop.is_task(), **options)
    hadoop.report_counters(f"map {job}", manifest["rows"])


def reduce_counts(
    job: str,
    write: Write,
    output: str | None = None,
    *,
    top: int | None = None,
    overwrite: bool = False,
    allow_empty: bool = False,
    max_rejects: str | None = None,
    max_line_size: str = DEFAULT_MAX_LINE_SIZE,
    threads: int | None = None,
) -> None:
    """Adds up in memory, so the order of the input does not matter."""
    hadoop.check_output(output)
    ranked, pairs = bytearray(), Pairs(ends_in_word=job == "wordcount")
    limit, settings = RejectLimit.parse(max_rejects, allow_empty), CountSettings(top=top)
    reading = replace(Reading.parse(max_line_size, None), format=PAIRS)

    def plan(setup: Setup) -> CountJob:
        # As it is: the first item may well start as a BOM or an archive does.
        stretches = iter(partial(sys.stdin.buffer.read, reading.chunk_size), b"")
        setup.sources[0].begun = warn_if_cut(((data, len(data)) for data in stretches), setup.sources[0])
        return CountJob(
            job, setup.sources, reading, pairs, settings, limit, ranked.extend if hadoop.is_task() else write
        )

    with filter_engine(threads) as engine:
        manifest = run_on(engine, Request(job, [STDIN], output, Mode.parse(overwrite)), plan).to_dict()
    if ranked:
        write(_in_key_order(ranked))
    hadoop.report_counters(f"reduce {job}", manifest["rows"])


@dataclass(frozen=True)
class Pairs(Items):
    """Lines as the counts write them."""

    unit = "pair"

    ends_in_word: bool

    def find(self, format: Format, rows: Rows) -> Iterator[Found]:
        good = np.flatnonzero(rows.status == GOOD)
        data, starts, ends = lines = rows.spans.take(good)
        fields, last_tabs = rows.field_counts[good], rows.field_ends[rows.first_fields[good + 1] - 2]
        weights = parse_counts(Spans(data, np.where(fields > 1, last_tabs + 1, ends), ends))
        if len(faulty := np.flatnonzero((weights < 0) | (self.ends_in_word & (fields > 2)))):
            line = quoted(lines.take(faulty[:1]).to_list()[0])
            raise InputError(f"A reducer takes item<TAB>count lines, not {line}. Put 'catsplit map' before it.")
        yield Found(Spans(data, starts, last_tabs), good.take, weights)

    def respell(self, format: Format, table: Counts) -> Counts:
        text = table.items.data[: table.items.offsets[-1]]
        if self.ends_in_word or not (TAB in text or BACKSLASH in text):
            return table
        values = [_ESCAPE.sub(lambda found: _UNESCAPED[found[0]], item) for item in table.items.to_list()]
        return Counts(Strings.of(values), table.counts)


def _in_key_order(text: bytearray) -> memoryview:
    """The lines sorted by item. Hadoop expects that of a reducer, and depends on it in a combiner."""
    rows = index_text(memoryview(text), PAIRS.syntax)
    order = byte_order(rows.data, np.stack(rows.field(0)[1:], 1).astype(np.int64))
    return rows.spans._replace(ends=rows.starts[1:]).take(order).copy().text
