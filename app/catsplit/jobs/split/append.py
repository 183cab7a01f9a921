"""Which rows of its inputs `--append` adds, so that it adds each once."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field, replace
from operator import eq

from msgspec import structs

from catsplit.core.errors import InputError
from catsplit.core.rejects import UNCLOSED_QUOTE
from catsplit.core.tally import Position, SpanTally
from catsplit.core.text import counted, shown_path
from catsplit.input.sources import Source, map_sources
from catsplit.jobs.split.texts import (
    Comparison,
    Fingerprint,
    KnownTexts,
    Prefix,
    Start,
    Texts,
    compare,
    fingerprint,
    head_digests,
    measure_alike,
)
from catsplit.output.manifest import InputRecord, SplitManifest

log = logging.getLogger("catsplit.append")


@dataclass(frozen=True)
class Additions:
    sources: list[Source]  # those with new rows; a grown one has its `skip` set
    skipped: list[SpanTally] = field(default_factory=list)  # what `skip` passes over, for line numbers and fingerprints
    contained: list[InputRecord] = field(default_factory=list)  # inputs that are the start of one of the `sources`
    comparisons: dict[int, Comparison] = field(default_factory=dict)  # by source


def note_replacement(
    earlier: list[InputRecord], added: list[InputRecord], only: tuple[str, ...] | None, is_repeat: bool
) -> list[InputRecord]:
    """All inputs after a --replace, marked so that `verify --against` can read them as each run did.

    If the run `is_repeat` of known texts, their earlier records go, unless --only has left some of their rows.
    """
    texts = set(map(fingerprint, added)) if is_repeat else set()
    kept = [record for record in earlier if fingerprint(record) not in texts or only not in (None, record.only)]
    number = 1 + max((record.replacement for record in kept), default=0)
    return kept + [structs.replace(record, replacement=number, only=only) for record in added]


def note_empty_key(earlier: SplitManifest, empty_key: str | None) -> list[InputRecord]:
    """The earlier inputs, which keep their own --empty-key if this run has another."""
    if (before := earlier.settings.empty_key) == empty_key:
        return earlier.inputs
    return [
        structs.replace(each, empty_key=before or "") if each.empty_key is None else each for each in earlier.inputs
    ]


def find_additions(sources: list[Source], texts: Texts, earlier: SplitManifest | None) -> Additions:
    unchanged = _find_unchanged(sources, texts, earlier) if earlier else {}
    unknown = [source for source in sources if source.index not in unchanged]
    heads = texts.heads(unknown)
    measured = measure_alike(unknown, heads, texts)
    added, batch = KnownTexts(earlier.inputs if earlier else []), KnownTexts(measured.values())
    comparisons, contained = {}, dict[Fingerprint, InputRecord]()
    for source in unknown:
        head = heads[source.index]
        comparison = comparisons[source.index] = compare(texts, source, head, added.sizes(head) | batch.sizes(head))
        contained |= {text: batch.records[text] for text in comparison.starts.keys() & batch.records.keys()}

    if earlier:
        _check_added_whole(sources, unchanged, comparisons, earlier)

    # Of a text and its continuation in one batch, only the longer is read.
    fresh, skipped, seen = {}, [], {*added.records, *contained}
    for source in unknown:
        comparison, record = comparisons[source.index], measured.get(source.index)
        if (text := fingerprint(record) if record else comparison.whole) in seen:
            continue
        seen.update([text] if text else [])
        fresh[source.index] = source
        if earlier and (prefix := _added_prefix(source, comparison, added, earlier)):
            source.skip = prefix.size
            skipped.append(SpanTally(Position(source.index, -1), prefix.lines, prefix.size, prefix.crc))
            log.info("%s has grown, so its first %s are left out", source.name, counted(prefix.lines, "line"))
    if names := [source.name for source in sources if source.index not in fresh]:
        more = f" and {len(names) - 3:,} more" * (len(names) > 3)
        log.info("Already added, so left out: %s%s", ", ".join(names[:3]), more)
    also_added = [structs.replace(contained[text], skip=text[0]) for text in sorted(contained.keys() - added.records)]
    return Additions(list(fresh.values()), skipped, also_added, comparisons)


def check_no_overlap(additions: Additions, starts: dict[int, Start], earlier: SplitManifest) -> None:
    """Refuse a source whose new rows start as those of an added text do, though it does not continue that text."""
    added, by_first_rows = KnownTexts(earlier.inputs), defaultdict[tuple[int, ...], list[InputRecord]](list)
    for record in earlier.inputs:
        by_first_rows[record.row_crcs[:1]].append(record)
    for source in additions.sources:
        start, (continued, whole) = starts[source.index], additions.comparisons[source.index]
        candidates = by_first_rows[start.row_crcs[:1]] if start.row_crcs else []
        twins = [record for record in candidates if all(map(eq, record.row_crcs, start.row_crcs))]
        alike = added.alike(start.head)
        if alike and fingerprint(alike[-1]) in continued:  # the last word on these rows, such as a correction
            twins = [record for record in twins if record not in alike]
        elif not start.is_mostly_header:
            twins += alike
        if twins := [record for record in twins if fingerprint(record) not in continued]:
            how = "is shorter" if whole and whole[0] < twins[-1].bytes else "differs later or in its line ends"
            what = f"What {source.name} has gained" if source.skip and twins[-1] not in alike else source.name
            raise InputError(
                f"{what} starts with the same rows as {shown_path(twins[-1].path)}, which was added before"
                f"{f', but {how}' * (what == source.name)}. Those rows would be added twice.\n"
                "Leave it out, or if it is a correction pass --replace or --overwrite."
            )


def _added_prefix(source: Source, comparison: Comparison, added: KnownTexts, earlier: SplitManifest) -> Prefix | None:
    """The part of a source whose rows the output has. A source for which that cannot be told is refused."""
    if not (continued := max(comparison.starts.keys() & added.records.keys(), default=None)):
        return None
    prefix = comparison.starts[continued]
    is_quoted = earlier.dialect and earlier.dialect.quoting and earlier.rejects.get(UNCLOSED_QUOTE)
    if not prefix or (is_quoted and prefix.quotes % 2):
        raise InputError(
            f"{source.name} continues {added.records[continued].path}, which ended inside a row when it was added.\n"
            "Rebuild the output from whole inputs with --overwrite."
        )
    return prefix


def _check_added_whole(
    sources: list[Source], unchanged: dict[int, InputRecord], comparisons: dict[int, Comparison], earlier: SplitManifest
) -> None:
    """A text that only `--replace --only` has read can be neither left out nor added again."""
    whole = {fingerprint(record) for record in earlier.inputs if record.only in (None, earlier.settings.only)}
    partial = {fingerprint(record) for record in earlier.inputs} - whole
    for source in sources:
        found = comparisons.get(source.index)
        if partial & ({found.whole, *found.starts} if found else {fingerprint(unchanged[source.index])}):
            raise InputError(
                f"Only some categories of {source.name} were added before, by --replace with --only.\n"
                "Leave it out, or pass --replace with the categories that it should give."
            )


def _find_unchanged(sources: list[Source], texts: Texts, earlier: SplitManifest) -> dict[int, InputRecord]:
    """The record of each source that has the path, stamp and start of an added input. Remote stamps can be coarse."""
    records = {(record.path, record.stamp): record for record in earlier.inputs if record.stamp}

    def find(source: Source) -> InputRecord | None:
        if not (record := records.get((source.name, source.stamp))):
            return None
        # Format 1 records an encoding only in its settings.
        reading = replace(texts.reading, encoding=record.encoding or earlier.settings.encoding)
        return record if record.head in head_digests(replace(texts, reading=reading).head(source)) else None

    found = map_sources(find, sources, texts.locate)
    return {source.index: record for source, record in zip(sources, found, strict=True) if record}
