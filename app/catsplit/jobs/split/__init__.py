"""The split: one file for each category. Other jobs import only what is named here."""

from catsplit.jobs.split.finish import check_not_an_id, check_totals, name_categories
from catsplit.jobs.split.options import (
    SplitOptions,
    as_texts,
    naming_for,
    parse_empty_key,
    parse_only,
    rules_for,
    sink_for,
)
from catsplit.jobs.split.splitter import DEFAULT_MAX_CATEGORIES, REJECTED, Categories, SplitRules, Splitter
from catsplit.jobs.split.texts import KnownTexts, Texts, fingerprint
from catsplit.jobs.split.totals import CategoryTotals, Total

__all__ = [
    "DEFAULT_MAX_CATEGORIES",
    "REJECTED",
    "Categories",
    "CategoryTotals",
    "KnownTexts",
    "SplitOptions",
    "SplitRules",
    "Splitter",
    "Texts",
    "Total",
    "as_texts",
    "check_not_an_id",
    "check_totals",
    "fingerprint",
    "name_categories",
    "naming_for",
    "parse_empty_key",
    "parse_only",
    "rules_for",
    "sink_for",
]
