"""Matches a claim's terms and numeric values to the sentences of its sources."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from assistant.citations.check import numeric_values
from assistant.citations.check.claim import ClaimWord, ParsedClaim, get_content_terms
from assistant.citations.check.dates import MONTH_NUMBERS, ParsedDate
from assistant.citations.check.lemmatization import extract_lemmas
from assistant.citations.check.numbers import ParsedNumber
from assistant.citations.check.numeric_values import NumericValue
from assistant.citations.check.passage_index import PassageIndex, normalize_quotation
from assistant.citations.check.polarity import find_polarity_conflicts
from websearch.passages.tokenization import fold_text

type SentenceLocation = tuple[int, int]  # (source index, sentence index)

_MIN_CONTRADICTION_OVERLAP = 0.3  # the fraction of a claim's terms that a sentence needs to contradict it
_REPLACEMENT_SCORE_MARGIN = 0.175
_LABEL_MATCH_WEIGHTS = (0.2, 0.4)  # the score added for the same term (before, after) a numeric value
_TOP_SENTENCE_COUNT = 3
_ELLIPSIS_PATTERN = re.compile(r"…|\.\.\.|\[[^\[\]]*\]")


class ClaimMatcher:
    def __init__(self, claim: ParsedClaim, sources: Sequence[PassageIndex]) -> None:
        self.claim = claim
        self.sources = sources
        self.terms = {word.term for word in claim.words}
        self._content_terms = get_content_terms(claim.words) or self.terms
        self.feature_count = len(self._content_terms) + len(claim.numeric_values)
        self.terms_by_location: dict[SentenceLocation, set[str]] = defaultdict(set)
        for source_index, source in enumerate(sources):
            for term in sorted(self.terms):
                for index in source.find_sentence_indexes(term):
                    self.terms_by_location[source_index, index].add(term)
        self.matched_terms: set[str] = set().union(*self.terms_by_location.values())
        for name in claim.names:
            for location in self._find_name_variants(name):
                self.terms_by_location[location].update(word.term for word in name)
                self.matched_terms |= self.terms_by_location[location]
        self._claim_values = numeric_values.add_year_values(claim.numeric_values)
        self.value_locations = [_find_value_locations(value, sources) for value in claim.numeric_values]
        self._match_counts = match_counts = {location: len(terms) for location, terms in self.terms_by_location.items()}
        for locations in self.value_locations:
            for location in locations:
                match_counts[location] = match_counts.get(location, 0) + 1
        ranked_locations = sorted(match_counts, key=lambda location: (-match_counts[location], location))
        closest_sentences = dict(reversed(ranked_locations))
        self.quotes = tuple(
            source.get_sentence(closest_sentences[index]) if index in closest_sentences else ""
            for index, source in enumerate(sources)
        )
        self.best_location = ranked_locations[0] if ranked_locations else None
        self.quote = self.quotes[self.best_location[0]] if self.best_location else ""

    def compute_overlap(self, location: SentenceLocation | None) -> float:
        return len(self.terms_by_location.get(location, ())) / len(self.terms) if location and self.terms else 0.0

    def compute_coverage(self) -> float:
        """Return the fraction of the claim's content terms and numeric values that the sources contain.

        A long source contains most words somewhere, so terms outside the _TOP_SENTENCE_COUNT best sentences count half.
        """
        matched_terms = self._content_terms & self.matched_terms
        scattered_terms = set(matched_terms)
        for _ in range(_TOP_SENTENCE_COUNT):
            overlaps = (terms & scattered_terms for terms in self.terms_by_location.values())
            scattered_terms -= max(overlaps, key=len, default=set())
        matched_count = len(matched_terms) - len(scattered_terms) / 2 + sum(map(bool, self.value_locations))
        return matched_count / self.feature_count

    def compute_cohesion(self) -> float:
        """Return the fraction of the claim's adjacent matched words that also share a sentence in the sources."""
        locations = defaultdict(set)
        for location, terms in self.terms_by_location.items():
            for term in terms:
                locations[term].add(location)
        pairs = [pair for pair in pairwise(locations[word.term] for word in self.claim.words) if all(pair)]
        cohesive_count = sum(not left.isdisjoint(right) for left, right in pairs)
        return (cohesive_count + 2) / (len(pairs) + 2)  # smoothed: one or two pairs are weak evidence

    def count_missing_name_words(self) -> int:
        return len({word.term for name in self.claim.names for word in name} - self.matched_terms)

    def find_missing_values(self) -> list[str]:
        missing = [
            value
            for value, locations in zip(self.claim.numeric_values, self.value_locations, strict=True)
            if not locations or self._is_incidental(value, locations) or self._is_replaced(value, locations)
        ]
        values = missing + self._find_contradicted_numbers()
        return [self.claim.text[value.start : value.end] for value in values]

    def find_missing_names(self) -> list[str]:
        """A source may shorten a name, so half of its words suffice, unless the source ends it differently."""
        return [
            self.get_original_text(name)
            for name in self.claim.names
            if 2 * sum(word.term in self.matched_terms for word in name)
            < len(name) + (name[-1].term not in self.matched_terms)
            or self._has_conflicting_name_suffix(name)
        ]

    def find_missing_quotations(self) -> list[str]:
        return [
            quotation
            for quotation in self.claim.quotations
            if not any(
                all(normalize_quotation(part) in source.normalized_text for part in _ELLIPSIS_PATTERN.split(quotation))
                for source in self.sources
            )
        ]

    def find_missing_phrases(self) -> list[list[ClaimWord]]:
        """Return the runs of words that no source contains."""
        runs: list[list[ClaimWord]] = [[]]
        for word in self.claim.words:
            if word.term in self.matched_terms:
                runs.append([])
            else:
                runs[-1].append(word)
        return list(filter(None, runs))

    def find_contradictions(self) -> list[str]:
        """Return the words that the closest sentence negates or reverses, and the negations that it lacks."""
        if self.best_location is None or self.compute_overlap(self.best_location) < _MIN_CONTRADICTION_OVERLAP:
            return []
        conflicting_terms, negations = find_polarity_conflicts(self.claim.text, self.quote)
        words = [self.get_original_text([word]) for word in self.claim.words if word.term in conflicting_terms]
        return words + negations

    def find_substituted_words(self) -> list[str]:
        """Return the only word that differs from an otherwise copied sentence, such as "red" for "blue"."""
        runs = self.find_missing_phrases()
        if (
            len(runs) != 1
            or len(runs[0]) > 1
            or self.best_location is None
            or self.terms_by_location.get(self.best_location) != self.matched_terms
        ):
            return []
        claim_terms = ["", *(word.term for word in self.claim.words), ""]
        word = runs[0][0]
        before, _, after = claim_terms[self.claim.words.index(word) :][:3]
        quote_terms = ["", *extract_lemmas(self.quote), ""]
        is_substituted = any(
            term not in self.terms and before in ("", quote_terms[index - 1]) and after in ("", quote_terms[index + 1])
            for index, term in enumerate(quote_terms[1:-1], 1)
        )
        is_label = self.claim.text.startswith(":", word.end)
        if is_substituted and get_content_terms([word]) and not is_label:
            return [self.get_original_text([word])]
        return []

    def get_original_text(self, words: list[ClaimWord]) -> str:
        return self.claim.text[words[0].start : words[-1].end]

    def _has_conflicting_name_suffix(self, name: list[ClaimWord]) -> bool:
        if len(name) < 2 or name[-1].term in self.matched_terms:
            return False
        _, *suffixes = self.quote.split(f"{self.get_original_text(name[-2:-1])} ")
        return any(suffix[:1].isupper() for suffix in suffixes)

    def _find_name_variants(self, name: list[ClaimWord]) -> list[SentenceLocation]:
        """Find the sentences that give `name` as an initialism, or a month as its number."""
        if all(word.term in self.matched_terms for word in name):
            return []
        if month := MONTH_NUMBERS.get(fold_text(self.get_original_text(name))):
            return list(_find_value_locations(ParsedDate(0, 0, None, frozenset({(month, 0)})), self.sources))
        initials = "".join(self.claim.text[word.start] for word in name)
        return [
            (source_index, index)
            for source_index, source in enumerate(self.sources if len(name) > 1 else ())
            for index in source.initialisms.get(initials, ())
        ]

    def _is_incidental(self, value: NumericValue, locations: set[SentenceLocation]) -> bool:
        """A number without a unit is no evidence in a sentence that shares nothing else with the claim."""
        return (
            not numeric_values.get_value_type(value)
            and bool(self.terms)
            and all(self._match_counts[location] == 1 for location in locations)
        )

    def _is_replaced(self, value: NumericValue, locations: set[SentenceLocation]) -> bool:
        """Whether the sources have `value` only in another context, and a different value in the claim's context."""
        value_type = numeric_values.get_value_type(value)
        adjacent_terms = numeric_values.get_adjacent_terms(self.claim.text, value)
        match_score = conflict_score = 0.0
        for source_index, source in enumerate(self.sources):
            # If this source lacks the value, the claim may be comparing two sources.
            source_has_value = any(location[0] == source_index for location in locations)
            for index, other in source.values_by_type.get(value_type, ()):
                if (source_index, index) not in self._match_counts:
                    continue
                shared_terms = adjacent_terms and adjacent_terms & numeric_values.get_adjacent_terms(source.text, other)
                context_score = sum(_LABEL_MATCH_WEIGHTS[side] for side, _ in shared_terms)
                score = self.compute_overlap((source_index, index)) + context_score
                if numeric_values.is_matching_value(value, other):
                    match_score = max(match_score, score)
                elif (
                    (value_type or shared_terms)
                    and score > conflict_score
                    and not self._has_matching_claim_value(other, shared_terms if source_has_value else set())
                ):
                    conflict_score = score
        return conflict_score >= match_score + _REPLACEMENT_SCORE_MARGIN

    def _has_matching_claim_value(self, source_value: NumericValue, adjacent_terms: set[tuple[int, str]]) -> bool:
        """Whether the claim also contains `source_value`, next to the same `adjacent_terms`."""
        return any(
            numeric_values.is_matching_value(claim_value, source_value)
            and adjacent_terms <= numeric_values.get_adjacent_terms(self.claim.text, claim_value)
            for claim_value in self._claim_values
        )

    def _find_contradicted_numbers(self) -> list[NumericValue]:
        """Find conflicts such as "12 crossings" for "one crossing", or "second ferry" for "first ferry"."""
        if self.best_location is None or not self.claim.ambiguous_numbers:
            return []
        source = self.sources[self.best_location[0]]
        values_by_term = defaultdict(list)
        for index, other in source.values_by_type.get("", ()):
            if index == self.best_location[1]:
                for adjacent_term in numeric_values.get_adjacent_terms(source.text, other):
                    values_by_term[adjacent_term].append(other)
        return [
            number
            for number in self.claim.ambiguous_numbers
            for side, term in numeric_values.get_adjacent_terms(self.claim.text, number) & values_by_term.keys()
            if side and not any(numeric_values.is_matching_value(number, other) for other in values_by_term[side, term])
        ]


def _find_value_locations(value: NumericValue, sources: Sequence[PassageIndex]) -> set[SentenceLocation]:
    if isinstance(value, ParsedNumber):
        return {
            (source_index, index)
            for source_index, source in enumerate(sources)
            for index, other in source.find_candidate_numbers(value)
            if value.is_consistent_with(other) and (value.unit != "%" or other.unit or "%" in source.text)
        }
    locations: dict[int | None, set[SentenceLocation]] = defaultdict(set)
    for source_index, source in enumerate(sources):
        for index, date in source.values_by_type.get(numeric_values.DATE_TYPE, ()):
            if isinstance(date, ParsedDate) and value.is_within(date):
                locations[date.year].add((source_index, index))
    if value.year is None:
        return set().union(*locations.values())
    # News often gives the year once, far from the day. Accept that unless the same day appears with another year.
    if value.year in locations or (
        locations.keys() == {None} and _find_value_locations(numeric_values.extract_year(value), sources)
    ):
        return locations[value.year] | locations[None]
    return set()
