"""Whether a passage is relevant to a query. A false positive makes a conversation private, so the rule is strict."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum

from websearch.passages.chunking import Passage
from websearch.passages.tokenization import extract_terms, stem_token, tokenize_text

MAX_TERM_COUNT = 24
PROXIMITY_WINDOW_FACTOR = 5  # the proximity window's length, as a multiple of the query's term count

# Words that phrase a request or refer to the files, and are not part of the subject.
_QUERY_STOP_WORDS = frozenset(
    tokenize_text(
        """according archive attached attachment briefly called cite describe doc docs document documents explain
        file files find get give happen happens help know let look long mean means mention mentioned mentions
        need notes often pdf please said say says search show summarise summarize summary tell uploaded use used
        using want"""
    )
)
_PERSONAL_QUESTION_PATTERN = re.compile(
    r"\b(?:my|our|we|uploaded|attached|(?:mein|unser)(?:e[mnrs]?)?|mon|mes|notre|mis?|nuestr[oa]s?)\b", re.IGNORECASE
)
_FILE_SUFFIX_PATTERN = re.compile(r"\.\w{2,8}$")
_CAMEL_CASE_BOUNDARY_PATTERN = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)")


class RelevanceThreshold(Enum):
    """The fraction of a query's term weight that a passage must contain."""

    ANY = 0.0  # the user is searching, or has attached the document
    MODERATE = 0.55  # the model called the tool, the question is personal, or the web is unavailable
    STRICT = 0.7  # prefetch


@dataclass(frozen=True)
class TermWeights:
    """The inverse document frequency of each query term, normalized to a sum of 1."""

    by_term: Mapping[str, float]

    @classmethod
    def build_from_counts(cls, counts: Mapping[str, int], passage_count: int) -> TermWeights:
        # A small archive says little about which words are rare, so `passage_count` is smoothed.
        raw_weights = {term: math.log(1 + (passage_count + 100) / (count + 1)) for term, count in counts.items()}
        total = sum(raw_weights.values())
        return cls({term: weight / total for term, weight in raw_weights.items()})

    def compute_coverage(self, terms: set[str]) -> float:
        return sum(weight for term, weight in self.by_term.items() if term in terms)


def select_prefetch_threshold(question: str) -> RelevanceThreshold:
    return RelevanceThreshold.MODERATE if _PERSONAL_QUESTION_PATTERN.search(question) else RelevanceThreshold.STRICT


def extract_subject_terms(question: str) -> list[str]:
    terms = (stem_token(token) for token in tokenize_text(question) if token not in _QUERY_STOP_WORDS)
    return list(dict.fromkeys(terms))[:MAX_TERM_COUNT]


def extract_title_terms(title: str, subject: str) -> set[str]:
    name = _FILE_SUFFIX_PATTERN.sub("", title)
    return set(extract_terms(f"{name} {_CAMEL_CASE_BOUNDARY_PATTERN.sub(' ', name)} {subject}"))


def compute_proximity_score(weights: TermWeights, passage: Passage, title_terms: set[str]) -> float:
    """Return the highest coverage of any window of `passage`. `title_terms` and the heading count in every window."""
    heading_terms = (title_terms | set(extract_terms(passage.heading))) & weights.by_term.keys()
    window_length = PROXIMITY_WINDOW_FACTOR * len(weights.by_term)
    matches = [(offset, term) for offset, term in enumerate(extract_terms(passage.text)) if term in weights.by_term]
    windows = (
        {term for offset, term in matches[index:] if offset < start + window_length}
        for index, (start, _) in enumerate(matches)
    )
    coverages = (weights.compute_coverage(heading_terms | window) for window in windows)
    return max(coverages, default=weights.compute_coverage(heading_terms))


def meets_threshold(
    threshold: RelevanceThreshold, weights: TermWeights, passage: Passage, title_terms: set[str]
) -> bool:
    if threshold is RelevanceThreshold.ANY:
        return True
    score = compute_proximity_score(weights, passage, title_terms)
    if len(weights.by_term) > 1:
        return score >= threshold.value and score > max(weights.by_term.values()) + 1e-9  # one term alone is not enough
    is_title = weights.compute_coverage(title_terms | set(extract_terms(passage.heading))) > 0
    is_code = any(not (term.isalpha() or term.isdigit()) for term in weights.by_term)
    return is_title or (score > 0 and (is_code or threshold is RelevanceThreshold.MODERATE))
