"""Keeps credentials out of queries and URLs. It detects known formats and Lense's stored keys, not every secret."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise
from urllib.parse import unquote

from websearch.errors import RequestRejectedError
from websearch.network.urls import ParsedUrl
from websearch.options import MAX_QUERY_LENGTH, MAX_QUERY_WORD_COUNT
from websearch.passages.tokenization import strip_invisible_characters

_API_KEY_PATTERNS = "|".join(
    (
        r"sk-(?:(?:ant|proj|svcacct|admin|or-v1|live|test)-[\w-]{16,}|[A-Za-z0-9]{20,})",
        r"[sr]k_(?:live|test)_\w{16,}",
        r"(?:gh[pousr]|github_pat)_\w{20,}",
        r"(?:hf|npm|gsk|dop_v1|shpat|whsec)_[A-Za-z0-9]{24,}",
        r"(?:glpat|GOCSPX)-[\w-]{20,}",
        r"(?:tvly(?:-dev|-prod)?|xai|pplx)-[A-Za-z0-9]{16,}",
        r"xox[abeprs]-\d[\w-]{9,}",
        r"(?:AKIA|ASIA)[A-Z0-9]{16}",
        r"(?:AIza|ya29\.|pypi-AgE)[\w-]{30,}",
        r"BSA(?=[\w-]*[a-z])[\w-]{28}",
        r"lense_(?=[\w-]*[A-Z])[\w-]{43}",
        r"SG\.[\w-]{20,}\.[\w-]{20,}",
        r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}",
    )
)
_API_KEY = re.compile(rf"(?<![A-Za-z0-9])(?:{_API_KEY_PATTERNS})", re.ASCII)
_WORD_START = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]")
_SECRET_NAME = r"(?:password|passwd|passphrase|secret|(?:api|access|secret|private)[ _-]?key|(?:access|auth)[_-]?token)"
_SECRET_VALUE = r"(?=[^\s&]*\d)(?=[^\s&]*[a-z])[^\s&]{6,}"  # requires a digit, so "password: incorrect" does not match
_SECRET_IN_URL = re.compile(rf"{_SECRET_NAME}={_SECRET_VALUE}", re.IGNORECASE)
_SECRET_IN_QUERY = re.compile(
    rf"(?:{_SECRET_NAME}|token|pwd)[\"']?\s?[=:]\s?{_SECRET_VALUE}"
    r"|bearer (?=\S*\d)[\w.~+/-]{20,}"
    r"|authorization: ?basic [\w+/]{12,}"
    r"|://[^\s/:@]*:(?!pass(?:word)?@)[^\s/@]+@"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY",
    re.IGNORECASE,
)
_LONG_BASE64_TOKEN = re.compile(r"[A-Za-z0-9+/]{32,}")
_SECRET_FRAGMENT_LENGTH = 16


class InvalidQueryLengthError(RequestRejectedError):
    """The query is empty or too long: invalid input, not a policy violation."""

    status = 422


def validate_query(text: str, secrets: Iterable[str]) -> str:
    """Return `text` on one line, as it would be sent, or raise RequestRejectedError."""
    query = " ".join(strip_invisible_characters(text).split()) if len(text) <= 100 * MAX_QUERY_LENGTH else text
    if len(query) > MAX_QUERY_LENGTH or len(query.split()) > MAX_QUERY_WORD_COUNT:
        raise InvalidQueryLengthError(
            f"A query can have at most {MAX_QUERY_LENGTH} characters and {MAX_QUERY_WORD_COUNT} words. Shorten it."
        )
    if not query.strip(" !:<\\"):  # providers strip these operators, which would select engines
        raise InvalidQueryLengthError("The query is empty.")
    decoded = _decode_text(query)
    has_random_token = any(map(_is_random_token, _LONG_BASE64_TOKEN.findall(re.sub(r"https?://\S+", "", decoded))))
    if has_random_token or _SECRET_IN_QUERY.search(decoded) or _contains_secret(decoded, secrets):
        raise RequestRejectedError(
            "The query holds what looks like a key or password, so it was not sent. Search without it."
        )
    return query


def reject_secrets_in_url(parsed_url: ParsedUrl, secrets: Iterable[str]) -> None:
    """Raise RequestRejectedError for known formats and `secrets` only, since random tokens are common in URLs."""
    decoded = _decode_text(parsed_url.url)
    if _SECRET_IN_URL.search(decoded) or _contains_secret(decoded, secrets):
        raise RequestRejectedError("The URL holds what looks like a key or password, so it was not opened.")


def _decode_text(text: str) -> str:
    return strip_invisible_characters(unicodedata.normalize("NFKC", unquote(unquote(text))))


def _contains_secret(text: str, secrets: Iterable[str]) -> bool:
    if _API_KEY.search(text) or any(_is_spaced_key(text[word.start() :][:200]) for word in _WORD_START.finditer(text)):
        return True
    alphanumerics = _normalize_alphanumerics(text)
    return any(fragment in alphanumerics for secret in secrets for fragment in _get_secret_fragments(secret))


def _is_spaced_key(text: str) -> bool:
    """Removing spaces also joins ordinary words, so a match of the key format alone is not enough."""
    if not (key := _API_KEY.match("".join(text.replace("+", " ").split()))):
        return False
    after_prefix = re.sub(r"^.{0,12}[_-]", "", key[0])[:32]
    return key[0].startswith("AKIA") or _compute_category_transition_rate(after_prefix) >= 0.4


def _normalize_alphanumerics(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()


def _get_secret_fragments(secret: str) -> list[str]:
    """Return substrings that each identify `secret`. A short placeholder such as "lm-studio" has none."""
    alphanumerics = _normalize_alphanumerics(secret)
    if len(alphanumerics) < (12 if alphanumerics.isalpha() else 8):
        return []
    return [
        alphanumerics[start : start + _SECRET_FRAGMENT_LENGTH]
        for start in range(0, max(len(alphanumerics) - _SECRET_FRAGMENT_LENGTH, 0) + 1, 4)
    ]


def _is_random_token(word: str) -> bool:
    """Hashes have one letter case, and CamelCase changes character category far less often than random text."""
    return len(set(_get_character_categories(word))) == 3 and _compute_category_transition_rate(word) >= 0.45


def _get_character_categories(word: str) -> list[str]:
    return [unicodedata.category(character) for character in word if character.isalnum()]


def _compute_category_transition_rate(word: str) -> float:
    """Return the fraction of adjacent characters that differ in category (upper case, lower case or digit)."""
    return sum(first != second for first, second in pairwise(_get_character_categories(word))) / max(len(word) - 1, 1)
