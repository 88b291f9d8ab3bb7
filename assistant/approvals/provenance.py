"""Classifies the origin of a query or a URL, using only user-authored text and tool results."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cache, cached_property, lru_cache
from typing import Any

import Stemmer

from assistant.approvals.policy import ArgumentOrigin
from websearch.errors import RequestRejectedError
from websearch.network.urls import ParsedUrl, find_urls, parse_url
from websearch.passages.tokenization import STOP_WORDS

STEMMED_LANGUAGES = ("english", "german", "french", "spanish", "italian", "portuguese", "dutch", "swedish", "russian")
# The model chooses repeats, stop words and punctuation freely, so without limits they are a covert channel.
MAX_WORD_REPEAT_COUNT = 2
MAX_ADDED_STOP_WORD_COUNT = 8
MAX_ADDED_PUNCTUATION_COUNT = 8

PUNCTUATION = "\"'’“”‘.,;:!?¿¡()-–—/、。，？！：「」"
_SEPARATORS = re.compile(f"[\\s{re.escape(PUNCTUATION)}]+")
_POSSESSIVE = re.compile(r"['’]s\b")
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_FILE_EXTENSION_PATTERN = (
    r"(?:[jt]sx?|json|ya?ml|toml|ini|cfg|conf|txt|csv|pdf|docx?|xlsx?|html?|css|xml|exe|dll|cpp)\b"
)
_TARGETED_QUERY_PATTERN = re.compile(
    r"\b(?:site|inurl|url|link|related|cache|domain|host)\s*:|://"
    rf"|\w\.(?!{_FILE_EXTENSION_PATTERN})[^\W\d_]{{2}}|[a-z\d]。[a-z]{{2}}|\d\.\d{{1,3}}\.\d{{1,3}}\.\d"
)


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def split_words(text: str) -> list[str]:
    """Symbols stay in their word, so nothing in a query escapes comparison."""
    return [word for word in _SEPARATORS.split(_POSSESSIVE.sub("", _normalize_text(text))) if word]


@cache
def _get_stemmers() -> list[Any]:
    return [Stemmer.Stemmer(language, 0) for language in STEMMED_LANGUAGES]


@lru_cache(4096)
def _compute_stems(word: str) -> frozenset[tuple[int, str]]:
    """Compare whole stems, never prefixes: a prefix match would accept any data as a suffix."""
    return frozenset((index, stemmer.stemWord(word)) for index, stemmer in enumerate(_get_stemmers()))


def _get_date_words(today: date) -> set[str]:
    return {*split_words(f"{today:%Y %m %d %B %b %A} {today.day} {today.month}"), "today"}


def _strip_scheme(parsed_url: ParsedUrl) -> str:
    return parsed_url.url.partition("://")[2]


def _has_only_added_parameters(parsed_url: ParsedUrl, known_url: ParsedUrl) -> bool:
    is_same_page = _strip_scheme(parsed_url).partition("?")[0] == _strip_scheme(known_url).partition("?")[0]
    return is_same_page and set(filter(None, known_url.query.split("&"))) <= set(parsed_url.query.split("&"))


@dataclass
class Provenance:
    _user_texts: list[str] = field(default_factory=list)
    _pasted_texts: list[str] = field(default_factory=list)
    _result_urls: set[str] = field(default_factory=set)
    _link_urls: set[str] = field(default_factory=set)

    def add_user_text(self, text: str, *, include_words: bool = True) -> None:
        (self._user_texts if include_words else self._pasted_texts).append(text)

    def add_known_urls(self, *, result_urls: Iterable[str] = (), link_urls: Iterable[str] = ()) -> None:
        self._result_urls.update(result_urls)
        self._link_urls.update(link_urls)

    @cached_property
    def _normalized_user_text(self) -> str:
        return _normalize_text("\n".join(self._user_texts))

    @cached_property
    def _user_word_counts(self) -> Counter[str]:
        return Counter(split_words(self._normalized_user_text))

    @cached_property
    def _user_stems(self) -> frozenset[tuple[int, str]]:
        return frozenset().union(*map(_compute_stems, self._user_word_counts))

    @cached_property
    def _user_urls(self) -> list[str]:
        return [parsed_url.url for text in self._user_texts + self._pasted_texts for parsed_url in find_urls(text)]

    def is_user_authored_word(self, word: str) -> bool:
        if word in self._user_word_counts:
            return True
        if _UNSPACED.search(word):
            return len(word) > 1 and word in self._normalized_user_text
        return word.isalpha() and not _compute_stems(word).isdisjoint(self._user_stems)

    def has_only_user_authored_words(self, query: str, today: date) -> bool:
        normalized_query, user_text = " ".join(_normalize_text(query).split()), self._normalized_user_text
        if query.strip() and f" {normalized_query} " in f" {' '.join(user_text.split())} ":
            return True
        words = Counter(split_words(query))
        added_words = [
            word
            for word in words.elements()
            if not self.is_user_authored_word(word) and word not in _get_date_words(today)
        ]
        return (
            all(word in STOP_WORDS for word in added_words)
            and len(added_words) <= MAX_ADDED_STOP_WORD_COUNT
            and all(count <= max(MAX_WORD_REPEAT_COUNT, self._user_word_counts[word]) for word, count in words.items())
            and sum(map(query.count, PUNCTUATION)) <= MAX_ADDED_PUNCTUATION_COUNT + len(words)
        )

    def classify_query(self, query: str, *, is_initial_query: bool, today: date) -> ArgumentOrigin:
        if self.has_only_user_authored_words(query, today):
            return ArgumentOrigin.USER_AUTHORED
        if _TARGETED_QUERY_PATTERN.search(_normalize_text(query)):
            return ArgumentOrigin.TARGETED_QUERY
        return ArgumentOrigin.INITIAL_QUERY if is_initial_query else ArgumentOrigin.OTHER_QUERY

    def classify_url(self, parsed_url: ParsedUrl, *, is_tainted: bool) -> tuple[ArgumentOrigin, ParsedUrl]:
        """Also return the URL to open. If `is_tainted`, a known URL with added parameters resolves to the known URL."""
        known_urls = [
            (origin, candidate)
            for origin, urls in (
                (ArgumentOrigin.USER_AUTHORED, self._user_urls),
                (ArgumentOrigin.SEARCH_RESULT, self._result_urls),
                (ArgumentOrigin.PAGE_LINK, self._link_urls),
            )
            for url in sorted(urls)
            if parsed_url.host in url and (candidate := _parse_url_or_none(url))
        ]
        if exact_match := next((match for match in known_urls if match[1].url == parsed_url.url), None):
            return exact_match
        partial_matches = [
            match for match in known_urls if is_tainted and _has_only_added_parameters(parsed_url, match[1])
        ]
        return max(
            partial_matches, key=lambda match: len(match[1].query), default=(ArgumentOrigin.OTHER_URL, parsed_url)
        )


def _parse_url_or_none(url: str) -> ParsedUrl | None:
    try:
        return parse_url(url)
    except RequestRejectedError:
        return None
