"""RSS and Atom: each entry under its own heading."""

import html
import re
from itertools import islice

from lxml import etree

from websearch.dates import parse_iso_date
from websearch.errors import ReadFailed
from websearch.reading import blocks, links, markup
from websearch.reading.file_content import FileContent
from websearch.reading.page import MAX_CHARS, Page

MAX_ENTRY_COUNT = 5000
FEED_ROOT = re.compile(r"(?:<!DOCTYPE (?:rss|feed).*?>\s*)?<(?:rss|feed|rdf:RDF)[\s>]", re.S)
AMPERSAND = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?:#?\w+;)?", re.S)


def matches_content(content: FileContent) -> bool:
    return content.has_root_element(FEED_ROOT)


def extract_page(content: FileContent) -> Page:
    url, max_chars = content.url, content.max_chars
    parser = etree.XMLParser(encoding="utf-8", recover=True, resolve_entities=False, no_network=True, load_dtd=False)
    feed = etree.fromstring(AMPERSAND.sub(_normalize_entity, content.text.lstrip()).encode(), parser)
    parts: list[str] = []
    targets = []
    dates = []
    total_length = 0
    entries = feed.iter("{*}item", "{*}entry")
    for entry in islice(entries, MAX_ENTRY_COUNT):
        title = html.unescape(_get_field_text(entry, "title"))
        date = parse_iso_date(_get_field_text(entry, "pubDate", "published", "date", "updated"))
        summary_html = _get_field_text(entry, "encoded", "content", "description", "summary")
        summary = _convert_html_to_markdown(summary_html, max_chars)
        parts.append("\n\n".join(filter(None, [title and f"## {' '.join(title.split())}", date, summary])))
        targets.append((title, _get_entry_url(entry)))
        dates.append(date)
        total_length += len(parts[-1])
        if total_length > max_chars:
            break
    if not total_length:
        raise ReadFailed("The feed has no entries.", "empty")
    channel = feed.find("{*}channel")
    title = _get_field_text(feed if channel is None else channel, "title")
    entry_links = links.resolve_links(targets, base_url=url, page_url=url)
    return Page(url, title, "\n\n".join(parts), "feed", max(dates), entry_links, next(entries, None) is not None)


def _normalize_entity(match: re.Match[str]) -> str:
    """Feeds often hold HTML's entities or a bare ampersand, after which libxml2 drops every later entity."""
    if match[0].startswith("<"):
        return match[0]
    decoded = html.unescape(match[0])
    return "" if decoded == match[0] != "&" else html.escape(decoded)  # custom entities are never resolved


def _get_field_text(entry: etree._Element, *names: str) -> str:
    texts = ("".join(child.itertext()).strip() for name in names for child in entry.iterfind(f"{{*}}{name}"))
    return next(filter(None, texts), "")


def _get_entry_url(entry: etree._Element) -> str:
    for link in entry.iterfind("{*}link"):
        if link.get("rel", "alternate") == "alternate":
            return link.get("href") or link.text or ""
    return ""


def _convert_html_to_markdown(fragment: str, max_chars: int) -> str:
    tree = markup.parse_html_tree(fragment)
    markup.remove_hidden_elements(tree)
    return blocks.render_markdown(blocks.build_outline(tree, max(max_chars, MAX_CHARS)).blocks)
