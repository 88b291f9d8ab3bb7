"""Detects negations and antonyms between two sentences."""

import re

from assistant.citations.check.lemmatization import extract_lemmas
from websearch.passages.tokenization import NEGATION

_NEGATION_SCOPE_TERM_COUNT = 3
_CLAUSE_PATTERN = re.compile(r"[^,;:()—.]{0,60}")
_PSEUDO_NEGATION_PATTERN = re.compile(r" (?:only|just|nur|seulement|solo|least|less|more|longer than)\b|\. ?\d")
_CHINESE_NEGATION_PATTERN = re.compile(r"(不|[没沒]有?|未)(\w\w)")
_ANTONYM_PAIRS = (
    ("rise increase grow gain", "fall decrease decline drop shrink reduce"),
    ("higher highest", "lower lowest"),
    ("larger largest bigger biggest", "smaller smallest"),
    ("faster fastest", "slower slowest"),
    ("oldest", "youngest newest"),
    ("best better", "worst worse"),
    ("win", "lose"),
    ("open", "close shut"),
    ("allow permit approve accept", "ban forbid prohibit reject refuse"),
    ("support", "oppose"),
    ("confirm", "deny"),
    ("succeed", "fail"),
    ("buy", "sell"),
    ("above", "below"),
    ("north", "south"),
    ("east", "west"),
    ("true", "false"),
    ("safe", "unsafe dangerous"),
    ("legal", "illegal"),
    ("possible", "impossible"),
)
_ANTONYMS = {
    term: frozenset(extract_lemmas(antonyms))
    for pair in _ANTONYM_PAIRS
    for words, antonyms in (pair, pair[::-1])
    for term in extract_lemmas(words)
}


def _find_negations(sentence: str) -> list[tuple[str, list[str]]]:
    """Return each negation's text, with the first terms in its scope."""
    negations = [(negation, extract_lemmas(verb)) for negation, verb in _CHINESE_NEGATION_PATTERN.findall(sentence)]
    for negation in NEGATION.finditer(sentence):
        if not _PSEUDO_NEGATION_PATTERN.match(sentence, negation.end()):
            clause = _CLAUSE_PATTERN.match(sentence, negation.end())
            negations.append((negation[0], extract_lemmas(clause[0] if clause else "")[:_NEGATION_SCOPE_TERM_COUNT]))
    return negations


def find_polarity_conflicts(claim: str, quote: str) -> tuple[set[str], list[str]]:
    """Return the claim's terms that `quote` negates or reverses, and the claim's negations that `quote` lacks."""
    claim_terms, quote_terms = set(extract_lemmas(claim)), set(extract_lemmas(quote))
    conflicts = {term for term in claim_terms - quote_terms if _ANTONYMS.get(term, set()) & (quote_terms - claim_terms)}
    claim_negations, quote_negations = _find_negations(claim), _find_negations(quote)
    if bool(claim_negations) == bool(quote_negations):
        return conflicts, []
    for _, scope in claim_negations + quote_negations:
        # A negated antonym is no conflict: "banned" for "not allowed".
        if scope and (negated_antonyms := conflicts & {scope[0], *_ANTONYMS.get(scope[0], ())}):
            return conflicts - negated_antonyms, []
    for _, scope in quote_negations:
        repeated = [term for term in scope if term in claim_terms]
        if repeated[:1] == scope[:1]:
            conflicts.update(scope[:1])
        elif len(repeated) > 1:  # "no evidence that the drug works"
            conflicts.update(repeated)
    return conflicts, [negation for negation, scope in claim_negations if not scope or quote_terms.intersection(scope)]
