"""The two counts as functions."""

import logging
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from catsplit.core.errors import InputError, UsageError
from catsplit.core.extras import require_extra
from catsplit.core.rejects import RejectLimit
from catsplit.core.text import printable
from catsplit.engines import Session, start_engine
from catsplit.formats.hints import Hints
from catsplit.formats.json_lines import JsonLines
from catsplit.formats.keys import Key, KeyOptions
from catsplit.formats.log import LINES, Log
from catsplit.input.pieces import DEFAULT_MAX_LINE_SIZE, Reading
from catsplit.input.sources import describe
from catsplit.input.survey import Survey, survey
from catsplit.jobs.counts.items import Values, Words
from catsplit.jobs.counts.job import CountJob, CountSettings
from catsplit.jobs.counts.match import Match
from catsplit.jobs.counts.of_split import SplitCountJob, StoredWords, check_no_table_split, find_split
from catsplit.jobs.finished import FinishedOutput
from catsplit.jobs.run import Request, Setup, Write, run_job, run_on
from catsplit.jobs.split_reader import category_sources
from catsplit.output.manifest import SplitManifest
from catsplit.output.publish import Mode
from catsplit.storage.paths import PathLike, Paths, as_list, as_path

log = logging.getLogger("catsplit.counts")

_NO_SUCH_FIELD = Key(1 << 30)


class WordSettings(CountSettings, frozen=True, kw_only=True):
    chinese: bool
    lower: bool
    terms: bool
    by_category: bool
    field: int | str | None
    delimiter: str | None
    encoding: str | None


class ValueSettings(CountSettings, frozen=True, kw_only=True):
    field: int | str | list[int | str]
    match: str | None
    delimiter: str | None
    encoding: str | None


def wordcount(
    inputs: Paths,
    output: PathLike | None = None,
    *,
    chinese: bool = False,
    lower: bool = False,
    terms: bool = False,
    stop_words: PathLike | None = None,
    user_dictionary: PathLike | None = None,
    field: int | str | None = None,
    by_category: bool = False,
    top: int | None = None,
    input_format: str | None = None,
    delimiter: str | None = None,
    quoting: bool | None = None,
    escape: bool | None = None,
    header: bool | None = None,
    fields: int | str | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    allow_empty: bool = False,
    max_rejects: int | str | None = None,
    max_line_size: int | str = DEFAULT_MAX_LINE_SIZE,
    write: Write | None = None,
    threads: int | None = None,
    master: str | None = None,
    spark: "Session | None" = None,
) -> dict[Any, Any]:
    """Count words, and return a dict from word to count, highest first; `by_category`, from (key, word) to count.

    The options are those of `catsplit wordcount`. With an `output` folder, or a `write` function that takes the
    `word<TAB>count` lines as bytes, the counts go there and the manifest is returned. Failures raise `CatsplitError`.
    """
    hints = _parse_hints(input_format, delimiter, quoting, escape, header, fields, field)
    if len(hints.keys) > 1:
        raise UsageError("wordcount takes one --field.")
    if not hints.keys and (hints.describes_table or input_format not in (None, Log.name)):
        raise UsageError("The options that describe a table or JSON go with --field, which names the text's field.")
    if (stop_words or user_dictionary) and not terms:
        raise UsageError("--stop-words and --user-dictionary go with --terms.")
    if chinese:
        require_extra("chinese", "rjieba")
    settings = WordSettings(
        top=top,
        chinese=chinese,
        lower=lower,
        terms=terms,
        by_category=by_category,
        field=_as_given(hints) if hints.keys else None,  # type: ignore[arg-type]
        delimiter=delimiter,
        encoding=encoding,
    )
    limit, reading = RejectLimit.parse(max_rejects, allow_empty), Reading.parse(max_line_size, encoding)
    lists = [as_path(path) for path in (stop_words, user_dictionary) if path]
    counts: dict[Any, int] = {}

    paths, folder = as_list(inputs), None if output is None else as_path(output)
    request, receiver = Request("wordcount", paths, folder, Mode.parse(overwrite)), write or counts

    def plan(setup: Setup) -> CountJob:
        found = _survey(setup, reading, hints if hints.keys else Hints(Log.name))
        items = replace(words, key=found.keys[0] if hints.keys else None)
        return CountJob("wordcount", setup.sources, found.reading, items, settings, limit, receiver)

    def plan_of_split(split: FinishedOutput[SplitManifest], setup: Setup) -> CountJob:
        wanted = hints.keys[0].text if hints.keys else None
        stored = StoredWords.of(split.manifest, words, wanted, by_category, reading.encoding)
        sources = list(chain.from_iterable(category_sources(split, split.manifest.categories)))
        log.info("Reading the split's %s", describe(sources))
        return SplitCountJob(
            "wordcount",
            sources,
            stored.reader.reading,
            stored.words,
            settings,
            limit,
            receiver,
            split=split,
            stored=stored,
        )

    with start_engine(request.name, [*paths, folder or "", *lists], spark, master, threads) as engine:
        words = Words(chinese=chinese, lower=lower)
        if terms:
            from catsplit.jobs.word_lists import load_tokenizer  # it needs Arrow, which is slow to load

            words = replace(words, tokenizer=load_tokenizer(stop_words, user_dictionary, engine.locate)[0])
        if split := find_split(engine, paths):
            if hints != replace(Hints(), keys=hints.keys, key_option="--field", allows_ragged=True):
                raise UsageError(
                    "A split knows its dialect: drop those options. --field counts as in the split's input."
                )
            split.check_apart_from(engine, folder or "")
            manifest = run_on(engine, replace(request, inputs=None), partial(plan_of_split, split))
        elif by_category:
            raise UsageError("--by-category takes the folder that 'catsplit split' wrote. Split the input first.")
        else:
            manifest = run_on(engine, request, plan)
    return counts if output is None and not write else manifest.to_dict()


def count(
    inputs: Paths,
    output: PathLike | None = None,
    *,
    field: KeyOptions = None,
    match: str | None = None,
    top: int | None = None,
    input_format: str | None = None,
    delimiter: str | None = None,
    quoting: bool | None = None,
    escape: bool | None = None,
    header: bool | None = None,
    fields: int | str | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    allow_empty: bool = False,
    max_rejects: int | str | None = None,
    max_line_size: int | str = DEFAULT_MAX_LINE_SIZE,
    write: Write | None = None,
    threads: int | None = None,
    master: str | None = None,
    spark: "Session | None" = None,
) -> dict[Any, Any]:
    """Count the values of a field, or as tuples the combinations of a list of fields.

    The options are those of `catsplit count`; see `wordcount` for the result.
    """
    hints = _parse_hints(input_format, delimiter, quoting, escape, header, fields, 1 if field is None else field)
    if not hints.keys:
        raise UsageError("--field names no field.")
    pattern, shown = (None, None) if match is None else (Match(match), printable(match))
    settings = ValueSettings(top=top, field=_as_given(hints), match=shown, delimiter=delimiter, encoding=encoding)
    limit, reading = RejectLimit.parse(max_rejects, allow_empty), Reading.parse(max_line_size, encoding)
    counts: dict[Any, int] = {}

    def plan(setup: Setup) -> CountJob:
        if not (hints.format or hints.describes_table):
            check_no_table_split(setup.engine, as_list(inputs))
        found = _survey(setup, reading, replace(hints, prefers_text=True))
        if isinstance(found.format, JsonLines) and field is None:
            raise InputError("The input is JSON Lines. Name a field with --field, or pass --input-format log.")
        values, needs_values = Values(found.keys, pattern), not (allow_empty or pattern)
        return CountJob(
            "count", setup.sources, found.reading, values, settings, limit, write or counts, found, needs_values
        )

    folder = None if output is None else as_path(output)
    manifest = run_job(
        Request("count", as_list(inputs), folder, Mode.parse(overwrite), spark, master, (), threads), plan
    )
    return counts if output is None and not write else manifest.to_dict()


def _parse_hints(
    input_format: str | None,
    delimiter: str | None,
    quoting: bool | None,
    escape: bool | None,
    header: bool | None,
    fields: int | str | None,
    field: KeyOptions,
) -> Hints:
    hints = Hints.parse(
        input_format=input_format,
        delimiter=delimiter,
        quoting=quoting,
        escape=escape,
        header=header,
        fields=fields,
        keys=field,
        key_option="--field",
    )
    return replace(hints, allows_ragged=True)


def _as_given(hints: Hints) -> int | str | list[int | str]:
    """The fields, for the manifest."""
    fields = [
        int(key.text) if key.text == key.field and not key.is_named else printable(key.text) for key in hints.keys
    ]
    return fields if len(fields) > 1 else fields[0]


def _survey(setup: Setup, reading: Reading, hints: Hints) -> Survey:
    found = survey(setup.sources, setup.engine.locate, reading, hints)
    log.info("Reading %s%s", describe(setup.sources), f": {found}" if hints.keys else "")
    if found.has_format:
        return found
    # The inputs start with blank lines, and most likely hold nothing else.
    is_known = not (hints.describes_table or hints.format == JsonLines.name)
    keys = (
        key.resolve(LINES, "--field", "") if is_known and not key.is_named else _NO_SUCH_FIELD for key in hints.keys
    )
    return replace(found, keys=tuple(keys))
