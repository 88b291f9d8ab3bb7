"""Finds and parses dates in several formats and languages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from websearch.passages.tokenization import fold_text

_MONTH_NAMES = (
    "january jan januar jänner janvier enero gennaio janeiro januari января январе",
    "february feb februar février febrero febbraio fevereiro februari февраля феврале",
    "march mar märz mars marzo março maart марта марте",
    "april apr avril abril aprile апреля апреле",
    "may mai mayo maggio maio mei мая мае",
    "june jun juni juin junio giugno junho июня июне",
    "july jul juli juillet julio luglio julho июля июле",
    "august aug août agosto augustus августа августе",
    "september sep sept septembre septiembre settembre setembro сентября сентябре",
    "october oct oktober okt octobre octubre ottobre outubro октября октябре",
    "november nov novembre noviembre novembro ноября ноябре",
    "december dec dezember dez décembre diciembre dicembre dezembro декабря декабре",
)
MONTH_NUMBERS = {fold_text(name): number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}

_MONTH_REGEX = "|".join(sorted({*MONTH_NUMBERS, *" ".join(_MONTH_NAMES).split()}, key=len, reverse=True))
_DAY_REGEX = r"(?:[12]\d|3[01]|0?[1-9])(?:st|nd|rd|th|er)?"
_DAY_RANGE_REGEX = rf"{_DAY_REGEX}(?:\.? ?[-–] ?{_DAY_REGEX})?"
_YEAR_REGEX = r"(?:,?\s(?:del?\s|of\s)?(?P<year>[12]\d{3})\b)?"
_DATE_PATTERNS = tuple(
    re.compile(pattern, re.I)
    for pattern in (
        r"(?<!\d)(?P<year>[12]\d{3})[-/.](?P<month>1[0-2]|0?[1-9])[-/.](?P<days>\d\d?)(?!\d)",
        r"(?<![\d.])(?P<days>\d\d?)(?P<mark>[-/.])(?P<either>\d\d?)(?P=mark)(?P<year>[12]\d{3})\b",
        r"(?:(?P<year>\d{4})[年년] ?)?(?P<month>\d\d?)[月월](?: ?(?P<days>\d\d?)[日일])?",
        rf"\b(?P<days>{_DAY_RANGE_REGEX})\.?[\s-](?:of\s|de\s)?(?P<name>{_MONTH_REGEX})\b(?:\.(?=\s\d))?{_YEAR_REGEX}",
        rf"\b(?P<name>{_MONTH_REGEX})(?=\.?,?\s(?:of\s|de\s)?\d)\.?(?:\s(?P<days>{_DAY_RANGE_REGEX})\b(?![.,]?\d|\s?%))?{_YEAR_REGEX}",
    )
)
_DIGIT_CONTEXT_LENGTH = 24  # how far a date can extend before its first digit and after its last
_DIGITS_PATTERN = re.compile(r"\d+")


@dataclass(frozen=True, slots=True)
class ParsedDate:
    start: int
    end: int
    year: int | None
    month_day_pairs: frozenset[tuple[int, int]]  # (month, day or 0); the ambiguous 04/05/2026 has two
    is_range: bool = False

    def is_within(self, other: ParsedDate) -> bool:
        """Whether `other` has the same day, or the same month if this date has no day. Years are ignored."""
        months = {(month, 0) for month, _ in other.month_day_pairs}
        if self.is_range:
            return self.month_day_pairs <= other.month_day_pairs
        return not self.month_day_pairs.isdisjoint(other.month_day_pairs | months)


def find_dates(text: str) -> list[ParsedDate]:
    dates: list[ParsedDate] = []
    for start, end in _iter_digit_regions(text):
        used_offsets: set[int] = set()
        for pattern in _DATE_PATTERNS:
            for match in pattern.finditer(text, start, end):
                if used_offsets.isdisjoint(range(*match.span())) and (date := _parse_date(match)):
                    used_offsets.update(range(*match.span()))
                    dates.append(date)
    return dates


def _iter_digit_regions(text: str) -> Iterator[tuple[int, int]]:
    """Yield the spans around digits. The date patterns are too slow to run over the whole of `text`."""
    start = end = 0
    for digits in _DIGITS_PATTERN.finditer(text):
        if digits.start() - _DIGIT_CONTEXT_LENGTH > end:
            yield start, end
            start = digits.start() - _DIGIT_CONTEXT_LENGTH
        end = digits.end() + _DIGIT_CONTEXT_LENGTH
    yield start, end


def _parse_date(match: re.Match[str]) -> ParsedDate | None:
    parts = match.groupdict()
    days = [int(day) for day in _DIGITS_PATTERN.findall(parts["days"] or "")]
    if not days and not parts["year"] and "name" in parts:
        return None
    if "either" in parts:
        candidates = {(int(parts["either"]), days[0]), (days[0], int(parts["either"]))}
    else:
        month = MONTH_NUMBERS[fold_text(parts["name"])] if "name" in parts else int(parts["month"])
        candidates = {(month, day) for day in days or [0]}
    valid_pairs = frozenset((month, day) for month, day in candidates if 1 <= month <= 12 and day <= 31)
    year = int(parts["year"]) if parts["year"] else None
    return ParsedDate(*match.span(), year, valid_pairs, len(days) > 1) if valid_pairs else None
