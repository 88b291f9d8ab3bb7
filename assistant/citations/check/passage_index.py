"""An index of a passage, built once for all the sentences that cite it."""

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import chain
from operator import itemgetter

from assistant.citations.check.language import DetectedLanguage, detect_language
from assistant.citations.check.lemmatization import extract_lemmas
from assistant.citations.check.numbers import ParsedNumber
from assistant.citations.check.numeric_values import NumericValue, add_year_values, find_numeric_values, get_value_type
from websearch.passages.tokenization import find_sentence_spans, fold_text

_INITIALISM_PATTERN = re.compile(r"\b[A-Z](?:\.?[A-Z]){1,7}\b")
_PREFIX_LENGTH = 5
_MAX_CACHED_TEXT_LENGTH = 20_000


@dataclass(frozen=True)
class PassageIndex:
    text: str
    sentence_spans: list[tuple[int, int]]
    sentence_indexes_by_term: dict[str, list[int]]

    @cached_property
    def language(self) -> DetectedLanguage:
        return detect_language(self.text)

    @cached_property
    def values_by_type(self) -> dict[str, list[tuple[int, NumericValue]]]:
        """(sentence index, numeric value) pairs by value type."""
        by_type = defaultdict(list)
        for value in add_year_values(find_numeric_values(self.text)):
            by_type[get_value_type(value)].append((self._get_sentence_index(value.start), value))
        return dict(by_type)

    @cached_property
    def _numbers_by_value(self) -> dict[Decimal | str, list[tuple[int, ParsedNumber]]]:
        by_value = defaultdict(list)
        for index, number in chain.from_iterable(self.values_by_type.values()):
            if isinstance(number, ParsedNumber):
                for value in number.values:
                    by_value[value].append((index, number))
        return dict(by_value)

    @cached_property
    def initialisms(self) -> dict[str, list[int]]:
        """Sentence indexes by initialism, such as WHO or U.S., with periods removed."""
        sentence_indexes = defaultdict(list)
        for match in _INITIALISM_PATTERN.finditer(self.text):
            sentence_indexes[match[0].replace(".", "")].append(self._get_sentence_index(match.start()))
        return dict(sentence_indexes)

    def _get_sentence_index(self, offset: int) -> int:
        return max(bisect_right(self.sentence_spans, offset, key=itemgetter(0)) - 1, 0)

    def find_candidate_numbers(self, number: ParsedNumber) -> list[tuple[int, ParsedNumber]]:
        """Return the (sentence index, number) pairs that could match `number`."""
        values = self._numbers_by_value if number.is_approximate else number.values
        return [candidate for value in values for candidate in self._numbers_by_value.get(value, ())]

    @cached_property
    def normalized_text(self) -> str:
        return normalize_quotation(self.text)

    @cached_property
    def _terms_by_prefix(self) -> dict[str, list[str]]:
        forms = defaultdict(list)
        for term in self.sentence_indexes_by_term:
            forms[term[:_PREFIX_LENGTH]].append(term)
        return dict(forms)

    def find_sentence_indexes(self, term: str) -> list[int]:
        """Find the sentences with `term` or, failing that, a longer or shorter form of it: Libya for Libyan."""
        if term in self.sentence_indexes_by_term or len(term) < _PREFIX_LENGTH or not term.isalpha():
            return self.sentence_indexes_by_term.get(term, [])
        forms = self._terms_by_prefix.get(term[:_PREFIX_LENGTH], ())
        return [
            index
            for form in forms
            if form.startswith(term) or term.startswith(form)
            for index in self.sentence_indexes_by_term[form]
        ]

    def get_sentence(self, index: int) -> str:
        return self.text[slice(*self.sentence_spans[index])]


def get_passage_index(text: str) -> PassageIndex:
    return _build_cached_passage_index(text) if len(text) <= _MAX_CACHED_TEXT_LENGTH else _build_passage_index(text)


def _build_passage_index(text: str) -> PassageIndex:
    spans = find_sentence_spans(text)
    sentence_indexes = defaultdict(list)
    for index, (start, end) in enumerate(spans):
        for term in set(extract_lemmas(text[start:end])):
            sentence_indexes[term].append(index)
    return PassageIndex(text, spans, dict(sentence_indexes))


_build_cached_passage_index = lru_cache(maxsize=64)(_build_passage_index)


def normalize_quotation(text: str) -> str:
    """Remove case, punctuation and spacing from `text`."""
    return "".join(filter(str.isalnum, fold_text(text)))
