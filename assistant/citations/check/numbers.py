"""Finds and parses numbers in digits or words, with their units."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

_CARDINALS = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen
"""
_ORDINALS = """
    zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth
    fifteenth sixteenth seventeenth eighteenth nineteenth twentieth
"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NON_ENGLISH_CARDINALS = (
    "zwei drei vier fünf sechs sieben acht neun zehn",
    "deux trois quatre cinq six sept huit neuf dix",
    "dos tres cuatro cinco seis siete ocho nueve diez",
    "два три четыре пять шесть семь восемь девять десять",
)
_NUMBER_WORDS = {
    **{word: value for words in _NON_ENGLISH_CARDINALS for value, word in enumerate(words.split(), 2)},
    **{word: value for words in (_CARDINALS, _ORDINALS) for value, word in enumerate(words.split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
    **{f"{word[:-1]}ieth": 10 * value for value, word in enumerate(_TENS.split(), 2)},
    "twice": 2,
}
_SCALE_NAMES = {
    100: "hundred",
    10**3: "thousand k tausend mil mille mila тыс тысяч тысячи 千",
    10**4: "万 萬",
    10**6: "million millions m mn mio millionen millón millones milione milioni milhões miljoen млн миллиона миллионов",
    10**8: "亿 億",
    10**9: "billion b bn mrd milliarde milliarden milliard milliards miliardi miljard млрд миллиарда миллиардов",
    10**12: "trillion tn billionen трлн 万亿 兆",
    12: "dozen",
}
_SCALES = {name: scale for scale, names in _SCALE_NAMES.items() for name in names.split()}
_STANDALONE_SCALE_WORDS = ("hundred", "thousand", "million", "billion", "dozen")  # "a million"
_UNIT_NAMES = {
    "%": "%|％|percent|per cent|pct|prozent|pour cent|por ciento|per cento|procent|процента|процентов",
    "$": "$|usd|dollar|dollars",
    "€": "€|eur|euro|euros",
    "£": "£|gbp|pound|pounds|lb|lbs",  # "pounds" may be either
    "¥": "¥|jpy|cny|yen|yuan",
    "₹": "₹|inr|rupee|rupees",
    "CHF": "chf|franc|francs",
    "km": "km|kilometre|kilometres|kilometer|kilometers",
    "mile": "mile|miles",
    "m": "m|metre|metres|meter|meters",
    "ft": "ft|foot|feet",
    "kg": "kg|kilogram|kilograms",
    "g": "g|gram|grams",
    "mg": "mg|milligram|milligrams",
    "t": "ton|tons|tonne|tonnes",
    "cm": "cm|centimetre|centimetres|centimeter|centimeters",
    "mm": "mm|millimetre|millimetres|millimeter|millimeters",
    "l": "litre|litres|liter|liters",
    "ha": "hectare|hectares",
    "inch": "inch|inches",
    "s": "sec|seconds",
    "minute": "min|mins|minute|minutes",
    "°C": "°c",
    "°F": "°f",
    **{unit: f"{unit}|{unit}s" for unit in ("hour", "day", "week", "month", "year", "acre", "gallon", "yard")},
    **{unit: unit for unit in ("kb", "mb", "gb", "tb", "kw", "mw", "gw", "kwh", "mwh", "gwh", "ml", "mph")},
}
_UNITS = {name: unit for unit, names in _UNIT_NAMES.items() for name in names.split("|")}

_DIGITS_REGEX = r"\d{1,3}(?:[ \u00a0\u202f\u2009'’]\d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)*"
_NUMBER_START_PATTERN = re.compile(rf"(?P<digits>{_DIGITS_REGEX})(?:st\b|nd\b|rd\b|th\b)?|[^\W\d]+")
_NEXT_WORD_PATTERN = re.compile(
    r"[\s-]?(?:and )?(万亿|[万萬亿億兆千%％$€£¥₹]|p(?:er|our|or) ci?ento?\b|°?[^\W\d]+)", re.I
)
_TIME_PATTERN = re.compile(r"(?P<hour>[012]?\d)(?::(?P<minute>[0-5]\d)(?!\d))?(?:\s?(?P<half>[apAP])\.?[mM]\b)?")
_CURRENCY_PATTERN = re.compile(r"([$€£¥₹]|USD|EUR|GBP|JPY|CNY|INR|CHF)\s?\Z")
_YEAR_RANGE_PATTERN = re.compile(r"\b(1\d|20)\d\d[-–/]\Z")  # 2018–19
_MINUS_SIGN_PATTERN = re.compile(r"(?:^|[\s(])[-−]\Z")
_APPROXIMATION_PATTERN = re.compile(
    r"(?:about|around|roughly|approximately|nearly|almost|some|over|than|etwa|rund|~)\W{0,2}\Z", re.I
)
_BOUND_PATTERN = re.compile(r"\b(?:(more than|over|at least)|(?:less|fewer) than|under|at most) [$€£¥₹]?\Z", re.I)
_HAN_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"两": 2}
_HAN_POWERS = {"十": 10, "百": 100, "千": 1000}
_HAN_NUMERAL_PATTERN = re.compile(
    "(?:[一二两三四五六七八九][十百千]零?|十(?=[一二三四五六七八九])){1,3}[一二三四五六七八九]?"
)
_GROUPED_DIGITS_PATTERN = re.compile(r"[1-9]\d{0,2}([.,])(?:\d{2,3}\1)*\d{3}")
_MAX_DIGIT_COUNT = 24  # anything longer is an identifier
_ROUNDING_TOLERANCE = Decimal("0.05")


@dataclass(frozen=True, slots=True)
class ParsedNumber:
    start: int
    end: int
    values: tuple[Decimal | str, ...]  # every interpretation; a version such as 3.11.7 stays a string
    unit: str = ""
    is_approximate: bool = False  # written with "about" or "million"
    is_spelled_out: bool = False
    bound_direction: int = 0  # 1 after "more than", -1 after "less than"

    @property
    def is_year(self) -> bool:
        value = self.values[0]
        return self.end - self.start == 4 and not self.unit and isinstance(value, Decimal) and 1000 <= value <= 2100

    def is_consistent_with(self, other: ParsedNumber) -> bool:
        if (self.unit and other.unit and self.unit != other.unit) or self.bound_direction * other.bound_direction < 0:
            return False
        if any(value in other.values for value in self.values):
            return True
        return (
            self.is_approximate and not self.is_year and _is_within_rounding_tolerance(other.values[0], self.values[0])
        )


def _is_within_rounding_tolerance(exact: Decimal | str, rounded: Decimal | str) -> bool:
    if isinstance(exact, str) or isinstance(rounded, str) or abs(exact - rounded) > abs(rounded) * _ROUNDING_TOLERANCE:
        return False
    return abs(exact - rounded) <= Decimal(10) ** int(rounded.normalize().as_tuple().exponent) / 2


def find_numbers(text: str) -> Iterator[ParsedNumber]:
    end = 0
    for match in _NUMBER_START_PATTERN.finditer(text):
        if match.start() >= end and (
            match["digits"] or match[0].lower() in _NUMBER_WORDS or match[0] in _STANDALONE_SCALE_WORDS
        ):
            number = _parse_time(match) or _parse_number(match)
            end = number.end
            yield number
    if not text.isascii():
        yield from map(_parse_number, _HAN_NUMERAL_PATTERN.finditer(text))


def _parse_time(match: re.Match[str]) -> ParsedNumber | None:
    time = _TIME_PATTERN.match(match.string, match.start())
    if time is None or not (time["minute"] or time["half"]):
        return None
    hour = int(time["hour"])
    if time["half"]:
        hours = [hour % 12 + 12 * (time["half"] in "pP")]
    else:
        hours = [hour, hour + 12] if hour < 12 and time["hour"][0] != "0" else [hour]
    return ParsedNumber(*time.span(), tuple(f"{candidate}:{time['minute'] or '00'}" for candidate in hours), "o'clock")


def _parse_number(match: re.Match[str]) -> ParsedNumber:
    text, (start, end) = match.string, match.span()
    prefix_range = (text, max(start - 16, 0), start)
    currency = _CURRENCY_PATTERN.search(*prefix_range)
    if match.re is _HAN_NUMERAL_PATTERN:
        values: list[Decimal | str] = [Decimal(_parse_han_numeral(match[0]))]
    elif match["digits"]:
        century = _YEAR_RANGE_PATTERN.search(*prefix_range) if len(match[0]) == 2 else None
        values = _parse_digit_string(century[1] + match[0] if century else match["digits"])
    else:
        value, end = _parse_number_words(text, start)
        values = [Decimal(value)]
    scale = 1
    # "5m" is unambiguously five million only after a currency.
    while (word := _NEXT_WORD_PATTERN.match(text, end)) and word[1].lower() in _SCALES and scale < 10**12:
        if word[1].lower() in ("m", "b") and not currency and word[0] not in ("M", "B"):
            break
        scale, end = scale * _SCALES[word[1].lower()], word.end()
    unit = _UNITS[currency[1].lower()] if currency else ""
    if word and not unit and word[1].lower() in _UNITS and "and " not in word[0]:
        unit, end = _UNITS[word[1].lower()], word.end()
    if currency:
        start = currency.start()
    elif _MINUS_SIGN_PATTERN.search(*prefix_range):
        scale, start = -scale, start - 1
    # 1.250 means 1250, unless a scale word such as "million" follows.
    scaled_values = tuple(
        value if isinstance(value, str) else value * scale for value in values[: 1 + (abs(scale) > 1)]
    )
    if unit == "m" and text[end - 2].isdigit() and isinstance(scaled_values[0], Decimal):
        scaled_values += (scaled_values[0] * 10**6,)
    is_approximate = scale >= 1000 or bool(_APPROXIMATION_PATTERN.search(*prefix_range))
    bound = _BOUND_PATTERN.search(*prefix_range)
    bound_direction = (1 if bound[1] else -1) if bound else 0
    return ParsedNumber(start, end, scaled_values, unit, is_approximate, match[0].isalpha(), bound_direction)


def _parse_han_numeral(numeral: str) -> int:
    value = digit = 0
    for character in numeral:
        if character in _HAN_POWERS:
            value, digit = value + (digit or 1) * _HAN_POWERS[character], 0
        else:
            digit = _HAN_DIGITS[character]
    return value + digit


def _parse_digit_string(digits: str) -> list[Decimal | str]:
    digits = re.sub(r"[^\d.,]", "", digits)
    if digits.count(".") > 1:
        digits = digits.removesuffix(".0")  # version 3.12.0 is 3.12
    *groups, last = re.split("[.,]", digits)
    if len(digits) > _MAX_DIGIT_COUNT:
        return [digits]
    if not groups:
        return [Decimal(last)]
    fraction = Decimal(f"{''.join(groups)}.{last}")
    if _GROUPED_DIGITS_PATTERN.fullmatch(digits):
        return [Decimal("".join(groups) + last), fraction]
    integer_part, separator = digits[: -len(last) - 1], digits[-len(last) - 1]
    if len(groups) == 1 or (_GROUPED_DIGITS_PATTERN.fullmatch(integer_part) and separator not in integer_part):
        return [fraction]
    return [digits]


def _parse_number_words(text: str, start: int) -> tuple[int, int]:
    """Return the value and end offset of a spelled-out number, up to "nine hundred and ninety-nine"."""
    value, end, limit = 0, start, 100
    while word := _NEXT_WORD_PATTERN.match(text, end):
        name = word[1].lower()
        if name == "hundred" and value < 100:
            value, limit = (value or 1) * 100, 100
        elif _NUMBER_WORDS.get(name, limit) < limit and ("and " not in word[0] or limit == 100):
            value, limit = value + _NUMBER_WORDS[name], 10 if name in _TENS.split() else 0
        else:
            break
        end = word.end()
    return (value, end) if end > start else (1, start)
