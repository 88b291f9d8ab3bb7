"""The results of extraction."""

from dataclasses import dataclass

MAX_CHARS = 1_000_000
MAX_TITLE_LENGTH = 300
PAGE_BREAK = "\f"


@dataclass(frozen=True)
class ExtractedLink:
    text: str
    url: str


@dataclass(frozen=True)
class Page:
    """`text` is Markdown without emphasis, escapes or link URLs, so that quotations match the original page."""

    url: str
    title: str
    text: str  # a PDF's pages, empty ones too, are separated by PAGE_BREAK
    kind: str = "html"  # a format name from `registry.FORMATS`
    date: str = ""  # YYYY-MM-DD, as declared by the page
    links: tuple[ExtractedLink, ...] = ()  # those in the main content first
    truncated: bool = False
    notice: str = ""  # tells the user which parts of an upload are missing from `text`


@dataclass(frozen=True)
class Refresh:
    """A meta refresh or a frameset that points to `url`, which has not passed the SSRF checks yet."""

    url: str
