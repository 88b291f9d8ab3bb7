"""Parses a page and selects the requested passages. Runs in a parser process, so it must not import Django."""

from dataclasses import dataclass, replace
from typing import Literal

from websearch.passages.chunking import OMISSION_MARKER, Passage, join_passages, split_passages
from websearch.passages.ranking import select_passages
from websearch.passages.tokenization import strip_invisible_characters
from websearch.reading.page import MAX_CHARS, ExtractedLink, Page, Refresh

MAX_LINK_COUNT = 50

FetchMethod = Literal["auto", "http", "browse", "vision"]
SelectionMode = Literal["matches", "all", "verbatim"]


@dataclass(frozen=True)
class PassageSelection:
    """What to keep of a page, in at most `max_chars` characters.

    matches: the passages that match `find`, or the first passages if `find` is empty.
    all: every passage if they fit, otherwise like `matches`.
    verbatim: like `matches`, but with an empty `find` the text is one passage in the page's own layout.
    """

    find: str
    max_chars: int
    mode: SelectionMode = "matches"


@dataclass(frozen=True)
class FetchedPage:
    requested_url: str
    url: str  # after redirects
    site: str
    title: str
    date: str
    passages: tuple[Passage, ...]
    truncated: bool  # whether any of the page's text is omitted
    links: tuple[ExtractedLink, ...]
    method: Literal["http", "pdf", "browse", "vision"]
    notes: tuple[str, ...] = ()  # why each earlier method failed

    @property
    def text(self) -> str:
        return join_passages(self.passages)


def parse_and_select_passages(
    body: bytes, content_type: str, url: str, selection: PassageSelection
) -> FetchedPage | Refresh:
    from websearch.reading.parse import parse

    parse_limit = MAX_CHARS if selection.find else min(2 * selection.max_chars, MAX_CHARS)
    page = parse(body, content_type=content_type, url=url, max_chars=parse_limit)
    return page if isinstance(page, Refresh) else build_fetched_page(page, selection)


def build_fetched_page(page: Page, selection: PassageSelection) -> FetchedPage:
    """Leave `requested_url` and `site` empty, for the gateway to set."""
    passages, is_shortened = _apply_selection(strip_invisible_characters(page.text), selection)
    links = tuple(replace(link, text=strip_invisible_characters(link.text)) for link in page.links[:MAX_LINK_COUNT])
    method: Literal["http", "pdf"] = "pdf" if page.kind == "pdf" else "http"
    title, truncated = strip_invisible_characters(page.title), is_shortened or page.truncated
    return FetchedPage("", page.url, "", title, page.date, tuple(passages), truncated, links, method)


def _apply_selection(text: str, selection: PassageSelection) -> tuple[list[Passage], bool]:
    if selection.mode == "verbatim" and not selection.find:
        if len(text) <= selection.max_chars:
            return [Passage(text)], False
        char_budget = selection.max_chars - len(OMISSION_MARKER) - 1
        return [
            Passage(text[:char_budget].rstrip(), cut_after=True)
            if char_budget > 0
            else Passage(text[: selection.max_chars])
        ], True
    passages = split_passages(text)
    if (selection.mode == "all" or not selection.find) and len(join_passages(passages)) <= selection.max_chars:
        return passages, False
    [selected_passages] = select_passages(selection.find, [passages], selection.max_chars)
    return selected_passages, selected_passages != passages
