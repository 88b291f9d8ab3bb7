"""Link resolution."""

import re
from collections.abc import Iterable
from urllib.parse import urljoin

from websearch.reading.page import ExtractedLink

MAX_LINKS = 100
MAX_LINK_TEXT_LENGTH = 120
MAX_LINK_URL_LENGTH = 2000
ABSOLUTE_URL = re.compile(r"https?://[\w.-]+/\S*", re.A)  # skips urljoin, which is slow


def resolve_url(target: str, base: str) -> str:
    """Resolve `target` against `base` and drop the fragment. Return "" unless the result is an http(s) URL."""
    try:
        url = target if ABSOLUTE_URL.fullmatch(target) else urljoin(base, target.strip())
    except ValueError:
        return ""
    url = url.partition("#")[0].replace(" ", "%20")
    return url if url.lower().startswith(("http://", "https://")) and len(url) <= MAX_LINK_URL_LENGTH else ""


def resolve_links(targets: Iterable[tuple[str, str]], *, base_url: str, page_url: str) -> tuple[ExtractedLink, ...]:
    """Resolve `targets`, which are (text, href) pairs, to unique links in their original order."""
    links: dict[str, ExtractedLink] = {}
    seen = {""}
    for text, target in targets:
        if target in seen or not (link_text := " ".join(text.split())[:MAX_LINK_TEXT_LENGTH]):
            continue
        seen.add(target)
        if (url := resolve_url(target, base_url)) and url != page_url:
            links.setdefault(url, ExtractedLink(link_text, url))
            if len(links) == MAX_LINKS:
                break
    return tuple(links.values())
