"""Computes the verdict on a claim."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from assistant.citations.check.claim import get_content_terms, parse_claim
from assistant.citations.check.discourse_markers import is_non_assertion
from assistant.citations.check.evidence import ClaimMatcher
from assistant.citations.check.passage_index import get_passage_index

Verdict = Literal["found", "partial", "not_found", "not_checked"]

MAX_CLAIM_LENGTH = 5000
MAX_NUMERIC_VALUE_COUNT = 40  # each is compared with every numeric value of the sources
_FOUND_COVERAGE_THRESHOLD = 0.4  # "found" needs this plus half a term, which matters in a short sentence
_NOT_FOUND_COVERAGE_THRESHOLD = 0.35
_MISSING_FACT_COVERAGE_THRESHOLD = 0.55
_MIN_CLAUSE_TERM_COUNT = 4  # this many consecutive missing content terms form a separate statement
_MISSING_FACT_SCORE_FACTOR = 0.6  # applied for a missing numeric value or name; further ones cost less
_MISSING_WORD_SCORE_FACTOR = 0.97  # applied per word of the longest missing phrase


@dataclass(frozen=True, slots=True)
class ClaimCheckResult:
    verdict: Verdict
    score: float = 0.0  # 0 to 1
    missing: tuple[str, ...] = ()  # what the sources lack, in the claim's wording
    quote: str = ""  # the closest sentence, verbatim
    passage: int = 0  # the index of the quote's passage
    quotes: tuple[str, ...] = ()  # the closest sentence of each passage; none if the claim was not checked


def check_claim(claim: str, passages: Sequence[str]) -> ClaimCheckResult:
    """Check whether `passages` support `claim`. This does not judge whether `claim` is true."""
    if len(claim) > MAX_CLAIM_LENGTH:
        return ClaimCheckResult("not_checked")
    parsed_claim = parse_claim(claim)
    if (
        not (parsed_claim.words or parsed_claim.numeric_values)
        or len(parsed_claim.numeric_values + parsed_claim.ambiguous_numbers) > MAX_NUMERIC_VALUE_COUNT
        or is_non_assertion(parsed_claim.text)
    ):
        return ClaimCheckResult("not_checked")
    sources = [get_passage_index(passage) for passage in passages]
    result = _compute_verdict(ClaimMatcher(parsed_claim, sources))
    # A source in another language may contain what appears to be missing.
    quoted_sources = sources[result.passage : result.passage + 1]
    suspect_sources = {"not_found": sources, "partial": quoted_sources}.get(result.verdict, [])
    if any(parsed_claim.language.is_different_from(source.language) for source in suspect_sources):
        return ClaimCheckResult("not_checked", result.score)
    return result


def _compute_verdict(matcher: ClaimMatcher) -> ClaimCheckResult:
    missing_facts = matcher.find_missing_values() + matcher.find_missing_quotations()
    contradictions = matcher.find_contradictions()
    names = matcher.find_missing_names()
    missing_runs = matcher.find_missing_phrases()
    coverage = matcher.compute_coverage()
    missing_count = len(missing_facts) + matcher.count_missing_name_words()
    penalty = _MISSING_FACT_SCORE_FACTOR ** math.sqrt(missing_count + len(contradictions))
    score = coverage * matcher.compute_cohesion() * penalty
    score *= _MISSING_WORD_SCORE_FACTOR ** max(map(len, missing_runs), default=0)
    has_low_coverage = coverage < _FOUND_COVERAGE_THRESHOLD + 0.5 / matcher.feature_count
    phrases = [
        matcher.get_original_text(run)
        for run in missing_runs
        if has_low_coverage or len(get_content_terms(run)) >= _MIN_CLAUSE_TERM_COUNT
    ]
    names = [name for name in names if not any(name in phrase for phrase in phrases)]
    missing = missing_facts + contradictions + names + phrases
    missing += [word for word in matcher.find_substituted_words() if not any(word in text for text in missing)]
    verdict: Verdict = "partial" if missing or has_low_coverage else "found"
    only_values_differ = matcher.compute_overlap(matcher.best_location) == 1
    min_coverage = _MISSING_FACT_COVERAGE_THRESHOLD if missing_count else _NOT_FOUND_COVERAGE_THRESHOLD
    if coverage < min_coverage and not only_values_differ:
        verdict = "not_found"
    passage_index = matcher.best_location[0] if matcher.best_location else 0
    unique_missing = tuple(dict.fromkeys(missing))
    return ClaimCheckResult(verdict, round(score, 4), unique_missing, matcher.quote, passage_index, matcher.quotes)
