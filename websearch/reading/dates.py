"""A page's publication date. htmldate scans its whole input, so it gets only elements that can contain a date."""

import re
from collections.abc import Iterator
from copy import copy
from itertools import chain

from htmldate import find_date
from lxml.html import HtmlElement
from lxml.html.builder import HTML, META

from websearch.reading.blocks import PageOutline, PrefixSum
from websearch.reading.markup import has_ancestor

DATE_DIGITS = re.compile(r"\d(?:\d{3}|[./-]\d\d?[./-]\d)")
PUBLISHED_DATE_FIELD = re.compile(r'"(?:publish|create)\w{0,12}": ?"(\d{4}-\d\d-\d\d)T')


def extract_metadata_date(tree: HtmlElement, url: str) -> str:
    """Return the date in `url` or the metadata. Call this before scripts are removed from `tree`."""
    json_scripts = (script for script in tree.iter("script") if script.get("type", "").endswith("+json"))
    elements = chain(tree.iter("meta"), _find_outermost_elements(tree, "abbr"), json_scripts)
    return _find_publication_date(HTML(*map(copy, elements)), url)


def extract_text_date(tree: HtmlElement, outline: PageOutline, url: str) -> str:
    """Return the date in the text. This clears the elements of `tree` that contain no date."""
    time_elements = list(map(copy, _find_outermost_elements(tree, "time")))
    date_counts = PrefixSum(bool(DATE_DIGITS.search(block.text)) for block in outline.blocks)
    cleared_start = len(outline.blocks)
    for span in reversed(outline.spans):
        if span.start < cleared_start and not date_counts(span):
            span.element.clear(keep_tail=True)
            cleared_start = span.start
    tree.extend(time_elements)
    return _find_publication_date(tree, url)


def extract_script_date(source: str, url: str) -> str:
    """Return the date in the JSON data of the page's scripts."""
    match = PUBLISHED_DATE_FIELD.search(source)
    return _find_publication_date(HTML(META(name="date", content=match[1])), url) if match else ""


def _find_outermost_elements(tree: HtmlElement, tag: str) -> Iterator[HtmlElement]:
    """Skip nested matches: lxml copies an element with its descendants, and unclosed tags nest."""
    return (element for element in tree.iter(tag) if not has_ancestor(element, tag))


def _find_publication_date(tree: HtmlElement, url: str) -> str:
    return find_date(tree, extensive_search=False, original_date=True, url=url) or ""
