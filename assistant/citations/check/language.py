"""Approximate language detection, used to skip the comparison of texts in different languages."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

from websearch.passages.stopwords import STOP_WORDS_BY_LANGUAGE

_STOPWORDS_BY_LANGUAGE = {language: frozenset(words) for language, words in STOP_WORDS_BY_LANGUAGE.items()}
_STOPWORDS_BY_LANGUAGE["German"] |= {"die", "hat"}  # too frequent to omit, although also English words
_SAMPLE_LENGTH = 1500  # characters
_SCRIPT_SAMPLE_SIZE = 40
_ACCENTED_LETTER_PATTERN = re.compile("[à-öø-ž]")
_KANA_SCRIPTS = {"HIRAGANA", "KATAKANA"}


@dataclass(frozen=True, slots=True)
class DetectedLanguage:
    script: str
    candidates: frozenset[str]  # the languages whose stop words match best
    is_confident: bool  # more than one stop word matched

    def is_different_from(self, other: DetectedLanguage) -> bool:
        """A claim is short, so one stop word suffices for it, but not for `other`, its source."""
        if self.script and other.script and self.script != other.script:
            return True
        return bool(self.candidates) and other.is_confident and self.candidates.isdisjoint(other.candidates)


def detect_language(text: str) -> DetectedLanguage:
    sample = text[:_SAMPLE_LENGTH]
    words = set(sample.split())  # case is kept: "Los Angeles" and "Des Moines" are no evidence
    words.update(sample[:20].lower().split()[:1])
    match_counts = {language: len(words & stop_words) for language, stop_words in _STOPWORDS_BY_LANGUAGE.items()}
    max_count = max(match_counts.values())
    candidates = frozenset(language for language, count in match_counts.items() if count > max_count * 0.6)
    script = _detect_script(sample)
    if script == "LATIN" and not max_count:
        lowercase_text = " ".join(filter(str.islower, words))
        if len(_ACCENTED_LETTER_PATTERN.findall(lowercase_text)) > 1:
            candidates = frozenset({"another"})  # a language with no stop word list, such as Finnish or Czech
    return DetectedLanguage(script, candidates, max_count > 1)


def _detect_script(text: str) -> str:
    letters = filter(str.isalpha, text[:: len(text) // _SCRIPT_SAMPLE_SIZE + 1])
    scripts = Counter(unicodedata.name(letter, "").partition(" ")[0] for letter in letters)
    if not _KANA_SCRIPTS.isdisjoint(scripts):
        return "JAPANESE"
    # Text in every script quotes names in Latin letters.
    scripts["LATIN"] = (scripts["LATIN"] + 3) // 4
    return max(+scripts, key=scripts.__getitem__, default="")
