"""Operations on numeric values: dates and numbers."""

import re
from collections.abc import Sequence
from decimal import Decimal

from assistant.citations.check.dates import ParsedDate, find_dates
from assistant.citations.check.lemmatization import extract_lemmas
from assistant.citations.check.numbers import ParsedNumber, find_numbers

NumericValue = ParsedDate | ParsedNumber

DATE_TYPE = "date"
_PRECEDING_WORD_PATTERN = re.compile(r"\b\w+[ /–-]\Z")
_FOLLOWING_WORD_PATTERN = re.compile(r"[ /–-]\w+")


def find_numeric_values(text: str) -> list[NumericValue]:
    dates = find_dates(text)
    return [*dates, *find_numbers(mask_numeric_values(text, dates))]


def is_matching_value(claimed: NumericValue, actual: NumericValue) -> bool:
    if isinstance(claimed, ParsedNumber):
        return isinstance(actual, ParsedNumber) and claimed.is_consistent_with(actual)
    same_year = isinstance(actual, ParsedDate) and (claimed.year == actual.year or None in (claimed.year, actual.year))
    return isinstance(actual, ParsedDate) and same_year and claimed.is_within(actual)


def get_value_type(value: NumericValue) -> str:
    """Values of one type could replace each other. The type of a number without a unit is empty."""
    return DATE_TYPE if isinstance(value, ParsedDate) else "calendar year" if value.is_year else value.unit


def get_adjacent_terms(text: str, value: NumericValue) -> set[tuple[int, str]]:
    """Return (0, term) before and (1, term) after `value`, which show what it counts: "Part 2", "400 pupils"."""
    sides = (
        _PRECEDING_WORD_PATTERN.search(text, max(value.start - 24, 0), value.start),
        _FOLLOWING_WORD_PATTERN.match(text, value.end),
    )
    return {(side, term) for side, word in enumerate(sides) if word for term in extract_lemmas(word[0])}


def extract_year(date: ParsedDate) -> ParsedNumber:
    return ParsedNumber(date.start, date.start + 4, (Decimal(date.year or 0),))


def add_year_values(values: Sequence[NumericValue]) -> list[NumericValue]:
    """Add each date's year as a number. A date's month and day do not count as numbers."""
    return [*values, *(extract_year(date) for date in values if isinstance(date, ParsedDate) and date.year)]


def mask_numeric_values(text: str, values: Sequence[NumericValue]) -> str:
    """Replace `values` in `text` with spaces, preserving all offsets."""
    parts, offset = [], 0
    for start, end in sorted((value.start, value.end) for value in values):
        parts += [text[offset:start], " " * (end - max(start, offset))]
        offset = max(offset, end)
    return "".join(parts) + text[offset:]
