"""Parses a sentence into its numeric values, quotations, names and other words."""

import re
from dataclasses import dataclass

from assistant.citations.check.dates import ParsedDate
from assistant.citations.check.discourse_markers import strip_discourse_prefix
from assistant.citations.check.language import DetectedLanguage, detect_language
from assistant.citations.check.lemmatization import extract_lemmas
from assistant.citations.check.numeric_values import NumericValue, find_numeric_values, mask_numeric_values
from websearch.passages.tokenization import UNSPACED_SCRIPT, WORD

_MARKUP_PATTERN = re.compile(r"\[\d[\d, –-]{0,20}\]|(?<=\])\(https?://[^\s)]*\)|^\s*(?:\d{1,3}[.)]|[-*+]|#+) |[*`]")
_QUOTATION_PATTERN = re.compile(r'"([^"]+)"|“([^“”]+)”|„([^„“”]+)[“”]|«([^«»]+)»|「([^「」]+)」')
_WORD_PATTERN = re.compile(rf"(?:{WORD.pattern})(?:['’][a-z]{{1,2}}\b)?|{UNSPACED_SCRIPT.pattern}")
_NAME_SEPARATOR_PATTERN = re.compile(r"\.?[ \u00a0-]")
_COMMON_FIRST_WORD_PATTERN = re.compile(r"\w+(?:s|ly|ing|ed)\b|\w+[,:]")
_MIN_QUOTATION_WORD_COUNT = 3
# Connectives and source attributions, which are not part of the assertion.
_FILLER_TERMS = frozenset(
    extract_lemmas(
        """
        according additionally addition although approximately around currently despite due even fewer finally
        furthermore however including instead later least less like meanwhile moreover nearly notably now only overall
        over roughly since still therefore though thus well yes yet said says say source article page
        """
    )
)
# Terms so generic that a paraphrase replaces them freely.
_GENERIC_TERMS = frozenset(
    extract_lemmas(
        """
        again another appear based became become began begin begun call came come consider continue describe early
        feature find follow former found gave get give given go going gone got held hold include involve know known
        last led made main make member name new next number off once out own part people place previous provide
        put receive remain report result same saw see seen serve set several show shown start state take taken time
        took total under up use various way went work year
        """
    )
)


@dataclass(frozen=True, slots=True)
class ClaimWord:
    start: int
    end: int
    term: str


@dataclass(frozen=True)
class ParsedClaim:
    text: str
    language: DetectedLanguage
    numeric_values: list[NumericValue]
    ambiguous_numbers: list[NumericValue]  # "one" and "first": checked only for a conflicting number
    quotations: list[str]
    names: list[list[ClaimWord]]
    words: list[ClaimWord]  # includes the words of `names`


def parse_claim(sentence: str) -> ParsedClaim:
    plain_text = " ".join(_MARKUP_PATTERN.sub("", sentence).split())
    text, language = strip_discourse_prefix(plain_text), detect_language(plain_text)
    all_values = find_numeric_values(text)
    values = list(filter(_is_significant_value, all_values))
    masked_text = mask_numeric_values(text, values)
    words = [
        word
        for match in _WORD_PATTERN.finditer(masked_text)
        for word in _extract_words(match)
        if word.term not in _FILLER_TERMS
    ]
    quoted = (match[match.lastindex or 0] for match in _QUOTATION_PATTERN.finditer(text))
    quotations = list(filter(_is_direct_quotation, quoted))
    names = _extract_names(text, words)
    if language.candidates == {"German"} and language.is_confident:  # German capitalizes every noun
        names = [name for name in names if len(name) > 1]
    ambiguous_numbers = [value for value in all_values if not _is_significant_value(value)]
    return ParsedClaim(text, language, values, ambiguous_numbers, quotations, names, words)


def get_content_terms(words: list[ClaimWord]) -> set[str]:
    return {word.term for word in words} - _GENERIC_TERMS


def _is_significant_value(value: NumericValue) -> bool:
    """The words "one" and "first" are seldom numeric: "one of the", "at first"."""
    return isinstance(value, ParsedDate) or not (value.is_spelled_out and 1 in value.values and not value.unit)


def _is_direct_quotation(text: str) -> bool:
    """Exclude quoted titles and terms, which are compared word by word."""
    words = text.split()
    lowercase_count = sum(word[0].islower() for word in words)
    is_sentence_like = len(words) >= _MIN_QUOTATION_WORD_COUNT and 2 * lowercase_count >= len(words)
    return is_sentence_like or bool(UNSPACED_SCRIPT.match(text))


def _extract_words(match: re.Match[str]) -> list[ClaimWord]:
    if UNSPACED_SCRIPT.match(match[0]):
        return [
            ClaimWord(start, start + len(term), term)
            for start, term in enumerate(extract_lemmas(match[0]), match.start())
        ]
    return [ClaimWord(*match.span(), term) for term in extract_lemmas(match[0]) if len(term) > 1]


def _extract_names(text: str, words: list[ClaimWord]) -> list[list[ClaimWord]]:
    """Return runs of capitalized words. The sentence's first word counts unless it looks like a common word."""
    names: list[list[ClaimWord]] = []
    for word in words:
        if not any(map(str.isupper, text[word.start : word.start + 2])):
            continue
        if names and _NAME_SEPARATOR_PATTERN.fullmatch(text, names[-1][-1].end, word.start):
            names[-1].append(word)
        else:
            names.append([word])
    return [name for name in names if name[0].start or len(name) > 1 or not _COMMON_FIRST_WORD_PATTERN.match(text)]
