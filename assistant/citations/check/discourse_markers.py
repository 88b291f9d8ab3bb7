"""Detects phrases about the answer or its sources rather than its subject. English only."""

import re

_SOURCE_REFERENCE_REGEX = (
    r"(?:(?:the|this|that|these|those|your|my|both) )?(?:(?:provided|given|available|cited|same|search|web) ){0,2}"
    r"(?:sources?|documents?|articles?|pages?|passages?|texts?|context|information|search results?|results|report)"
    r"(?: \d{1,2})?(?: provided| given| above)?"
)
_REPORTING_VERB_REGEX = r"(?:say|state|mention|note|indicate|suggest|report|confirm|explain|specif(?:y|ie))"
_DISCOURSE_PREFIX_PATTERN = re.compile(
    rf"\A(?:(?:(?:according to|based on|as (?:stated|mentioned|noted) in) {_SOURCE_REFERENCE_REGEX},?"
    rf"|{_SOURCE_REFERENCE_REGEX} (?:also )?{_REPORTING_VERB_REGEX}s?(?: that|:)"
    r"|(?:sure|certainly|of course|unfortunately|importantly|note|answer|for (?:example|instance)|as a result"
    r"|in (?:summary|short|conclusion|fact|other words)|to (?:sum up|summari[sz]e|answer your question))[,:!]"
    r"|(?:it (?:appears|seems|is (?:worth noting|important to note))|(?:please )?note|keep in mind|I found) that"
    r") )+",
    re.I,
)
_NON_ASSERTION_PATTERN = re.compile(
    rf"{_SOURCE_REFERENCE_REGEX} (?:do|does|did)(?: not|n['’]t) (?:\w+ly )?"
    rf"(?:{_REPORTING_VERB_REGEX}|give|provide|contain|include|list|cover)\b"
    rf"|none of {_SOURCE_REFERENCE_REGEX} {_REPORTING_VERB_REGEX}|there is no (?:mention|information)\b"
    r"|I(?: (?:could|can|do|did|was|am) ?(?:not|n?['’]t|unable)|['’]m (?:not|unable|sorry)|(?-i: hope| will|['’]ll))\b"
    r"|let(?: me| us|['’]s) (?-i:[a-z])|here(?: is| are|['’]s) [^:]*:$"
    r"|(?:(?:to|first|next|now)\b[^,]*, )?(?:I|we) (?:first |now |also )?need to (?:calculate|find|determine|know)\b"
    r"|.*[?？]$",
    re.I,
)
_CONTRAST_CONJUNCTION_PATTERN = re.compile(r"[,;] (?:but|though|although|however,) ")


def strip_discourse_prefix(sentence: str) -> str:
    """Remove a prefix such as "According to the report," or "I cannot say why, but"."""
    sentence = _DISCOURSE_PREFIX_PATTERN.sub("", sentence)
    if is_non_assertion(sentence):
        return _DISCOURSE_PREFIX_PATTERN.sub("", _CONTRAST_CONJUNCTION_PATTERN.split(sentence, 1)[-1])
    return sentence


def is_non_assertion(sentence: str) -> bool:
    """Whether `sentence` is a question, a plan or a remark on what the sources lack, which no source can support."""
    return bool(_NON_ASSERTION_PATTERN.match(sentence))
