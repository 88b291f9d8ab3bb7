"""The only URL parser. This module makes no network access."""

import contextlib
import re
from collections import Counter
from dataclasses import dataclass, field
from urllib.parse import quote, urljoin

from websearch.errors import RequestRejectedError
from websearch.network.hosts import format_url_host, normalise_host

MAX_URL_LENGTH = 8192
DEFAULT_PORTS = {"http": 80, "https": 443}

_UNSAFE_CHARACTER = re.compile(r"[\\\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_WITHOUT_SCHEME = re.compile(r"[^\s/?#:@.]+\.[^\s/?#:@]+(:\d+)?([/?#]|$)")
_URL_PARTS = re.compile(r"(https?)://([^/?#]*)([^?#]*)(?:\?([^#]*))?(?:#(.*))?", re.IGNORECASE | re.ASCII)
_AUTHORITY = re.compile(r"(?:\[([^\]]*:[^\]]*)\]|([^:\[\]]+))(?::([0-9]{0,5}))?")
_PERCENT_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_UNESCAPED_CHARACTERS = "%/:?@!$&'()*+,;=[]|"


@dataclass(frozen=True)
class ParsedUrl:
    scheme: str
    host: str
    port: int
    path: str
    query: str = ""
    fragment: str = field(default="", compare=False)  # never sent, so ignored in comparisons

    @property
    def authority(self) -> str:
        return format_url_host(self.host) + ("" if self.port == DEFAULT_PORTS[self.scheme] else f":{self.port}")

    @property
    def target(self) -> str:
        return f"{self.path}?{self.query}" if self.query else self.path

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.authority}{self.target}"

    @property
    def site(self) -> str:
        return self.host.removeprefix("www.")

    def resolve_reference(self, reference: str) -> ParsedUrl:
        """Resolve a link or redirect against this URL. Raise RequestRejectedError."""
        try:
            return parse_url(urljoin(self.url, reference.strip()))
        except ValueError:
            raise RequestRejectedError("That is not a valid URL.") from None


def parse_url(text: str) -> ParsedUrl:
    """Normalise an HTTP(S) URL; `example.org/page` is taken as HTTPS. Raise RequestRejectedError."""
    text = text.strip()
    _check_length(text)
    if _UNSAFE_CHARACTER.search(text):
        raise RequestRejectedError("A URL may not hold backslashes or control characters.")
    parts = _URL_PARTS.fullmatch(f"https://{text}" if _WITHOUT_SCHEME.match(text) else text)
    if not parts:
        raise RequestRejectedError("Lense reads only URLs that start with http:// or https://.")
    scheme, authority, path, query, fragment = parts.groups("")
    host, port = _split_authority(authority, DEFAULT_PORTS[scheme.lower()])
    path = _remove_dot_segments(_percent_encode_component(path))
    parsed_url = ParsedUrl(scheme.lower(), host, port, path, _percent_encode_component(query), fragment)
    _check_length(parsed_url.url)
    return parsed_url


def _check_length(text: str) -> None:
    if len(text) > MAX_URL_LENGTH:
        raise RequestRejectedError(f"A URL may be at most {MAX_URL_LENGTH:,} characters long.")


def _split_authority(authority: str, default_port: int) -> tuple[str, int]:
    if "@" in authority:
        raise RequestRejectedError("A URL may not hold a user name or password.")
    if parts := _AUTHORITY.fullmatch(authority):
        port = int(parts[3] or default_port)
        with contextlib.suppress(ValueError):
            if 0 < port < 65536:
                return normalise_host(parts[1] or parts[2]), port
    raise RequestRejectedError("That URL has no valid host name or port.")


def _percent_encode_component(text: str) -> str:
    return _PERCENT_ESCAPE.sub(lambda escape: escape[0].upper(), quote(text, safe=_UNESCAPED_CHARACTERS))


def _remove_dot_segments(path: str) -> str:
    segments: list[str] = []
    decoded_segment = ""
    for segment in path.split("/")[1:]:
        decoded_segment = segment.replace("%2E", ".")
        if decoded_segment == "..":
            del segments[-1:]
        elif decoded_segment != ".":
            segments.append(segment)
    return "/" + "/".join([*segments, ""] if decoded_segment in (".", "..") else segments)


# Chinese and Japanese put no space around a URL, so their characters end a bare host name.
_LETTER = r"[^\W_\u2e80-\ud7ff]"
_URL_CHARACTER = r"[^\s<>\"`“”‘«»\u3000-\u303f，；：！？（）]"
_URL_IN_TEXT = (  # compiled on first use, as that takes longer than importing the rest
    rf"https?://(?:(?!\]\(|[,;]https?://){_URL_CHARACTER})+"
    rf"|(?<!{_LETTER})(?<![@./\\_-])(?:(?:{_LETTER}|-){{1,63}}\.){{1,10}}(?P<ending>{_LETTER}{{2,24}})"
    rf"(?!{_LETTER}|[@(_-]|\.{_LETTER})(?P<rest>(?::\d+)?(?:[/?#](?:(?!\]\(){_URL_CHARACTER})*)?)"
)
_OPENING_BRACKETS = {")": "(", "]": "[", "}": "{"}
_TOP_LEVEL_DOMAINS = re.compile(
    r"[^\W\d]{2}|com|org|net|edu|gov|mil|int|info|biz|app|dev|xyz|blog|news|wiki|tech|site|online|cloud|shop|museum"
)
# Some are also country-code domains, but "notes.md" is far more often a file name, which must stay private.
_FILE_EXTENSIONS = re.compile(r"md|py|js|ts|rs|sh|go|rb|cs|cc|gz|xz|db|so|ps|tf|kt|hs|ml|mk")


def find_urls(text: str) -> list[ParsedUrl]:
    """Return the unique URLs in `text`, in order, including those without a scheme such as `example.org/page`."""
    urls = []
    for match in re.finditer(_URL_IN_TEXT, text, re.IGNORECASE):
        if match["ending"] is None or _is_probable_hostname(match):
            with contextlib.suppress(RequestRejectedError):
                urls.append(parse_url(_strip_trailing_punctuation(match[0])))
    return list(dict.fromkeys(urls))


def _is_probable_hostname(match: re.Match[str]) -> bool:
    suffix = match["ending"].lower()
    if match[0].lower().startswith("www.") or match["rest"].startswith("/"):
        return True
    if match["ending"].istitle():  # a missing space: "I went home.It rained"
        return False
    return bool(_TOP_LEVEL_DOMAINS.fullmatch(suffix)) and not _FILE_EXTENSIONS.fullmatch(suffix)


def _strip_trailing_punctuation(text: str) -> str:
    """Remove the sentence's punctuation, but keep the balanced bracket in /wiki/Mercury_(planet)."""
    counts = Counter(text)
    end = len(text)
    while (last_character := text[end - 1]) in ".,;:!?'’*…" or (
        last_character in _OPENING_BRACKETS and counts[last_character] > counts[_OPENING_BRACKETS[last_character]]
    ):
        counts[last_character] -= 1
        end -= 1
    return text[:end]
