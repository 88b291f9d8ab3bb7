"""HTML: the main content, title, date and links of a web page, or the full text of an upload."""

import re
from itertools import chain, islice

from lxml.html import HtmlElement

from websearch.reading import (
    blocks,
    boilerplate,
    dates,
    fallback_extractors,
    frames,
    interstitials,
    links,
    main_content,
    markup,
    tables,
)
from websearch.reading.file_content import CONTROL_CHARACTER, FileContent
from websearch.reading.formats.json import has_json_prefix
from websearch.reading.formats.markdown import MARKDOWN_MEDIA_TYPES
from websearch.reading.page import MAX_CHARS, MAX_TITLE_LENGTH, Page, Refresh
from websearch.reading.registry import HTML_MEDIA_TYPES

CHARS_PER_TAG = 3  # denser markup is truncated, which bounds the size of the tree
MAX_LIBRARY_TAG_COUNT = 40_000  # above this, htmldate and the fallback extractors take seconds
MAX_REFRESH_DELAY_SECONDS = 10  # a longer delay is a session timeout on a page with content
FORUM_SCHEMA_TYPE = 'DiscussionForumPosting"'  # schema.org's type, in JSON-LD or microdata
HTML_ROOT = re.compile(r"<(?:!doctype\s+html|html|head|body)[\s>]", re.I | re.S)
HTML_TAG = re.compile(r"<(?:html|body|title|meta|script|div|p|br|h[1-6]|a|table|article|main|ul|pre)[\s>/]", re.I)
SCRIPT = re.compile(r"<script[\s>].*?(?:</script>|\Z)", re.I | re.S)
REFRESH = re.compile(r"""\s*(\d{0,6})[\d.]*\s*[;,\s]\s*(?:url\s*=\s*)?["']?([^"']+)""", re.I)


def matches_content(content: FileContent) -> bool:
    if content.is_upload and content.declared_format:
        return content.declared_format == "html"
    if content.has_root_element(HTML_ROOT):
        return True
    text, media_type = content.text, content.media_type
    if content.is_upload or media_type in {"text/plain", *MARKDOWN_MEDIA_TYPES} or has_json_prefix(text):
        return False
    if media_type in HTML_MEDIA_TYPES.split():
        return "<" in text or bool(re.search(r"&#?\w+;", text))
    return text.lstrip().startswith("<") and bool(HTML_TAG.search(text, 0, 2048))


def extract_page(content: FileContent) -> Page | Refresh:
    if content.is_upload:
        return extract_full_page(content.text, content)
    return _extract_main_content(content.text, content.url, content.max_chars)


def extract_full_page(source: str, content: FileContent) -> Page:
    """Convert all visible text of the HTML `source`, without boilerplate removal or interstitial detection."""
    tree = markup.parse_html_tree(CONTROL_CHARACTER.sub("", source))
    title = tree.findtext("head/title") or ""
    markup.remove_hidden_elements(tree)
    outline = blocks.build_outline(tree, max(content.max_chars, MAX_CHARS))
    text = tables.convert_long_tables_to_records(blocks.render_markdown(outline.blocks))
    return Page(content.url, title or _get_headline(outline), text, "html", truncated=outline.truncated)


def _extract_main_content(source: str, url: str, max_chars: int) -> Page | Refresh:
    source, is_truncated = _truncate_to_tag_limit(source, max(max_chars, MAX_CHARS) // CHARS_PER_TAG)
    tree = markup.parse_html_tree(source)
    base_url = links.resolve_url(next((tag.get("href", "") for tag in tree.iter("base")), ""), url) or url
    delay, target_url = _find_refresh_target(tree, base_url)
    has_redirect = target_url not in ("", url)
    if has_redirect and delay == 0:
        return Refresh(target_url)

    title, signals = _extract_title(tree), interstitials.InterstitialSignals.extract_from_tree(tree)
    is_huge = source.count("<") > MAX_LIBRARY_TAG_COUNT
    date = "" if is_huge else dates.extract_metadata_date(tree, url)
    is_article = _get_meta_property(tree, "og:type") == "article"
    markup.remove_hidden_elements(tree)
    outline = blocks.build_outline(tree, max(max_chars, MAX_CHARS))  # `max_chars` applies after content selection
    masks = boilerplate.detect_boilerplate(outline, is_declared_thread=FORUM_SCHEMA_TYPE in source)
    main_blocks = main_content.select_main_content(outline, masks, title=title, is_article=is_article)
    if not is_huge:
        candidates = [block for block, masked in zip(outline.blocks, masks.definite_mask, strict=True) if not masked]
        main_blocks = fallback_extractors.run_fallback_extractors(tree, main_blocks, candidates)
    text = blocks.render_markdown(main_blocks)
    if has_redirect and delay <= MAX_REFRESH_DELAY_SECONDS and len(text) < interstitials.MAX_INTERSTITIAL_LENGTH:
        return Refresh(target_url)

    heading = _get_headline(outline)
    titles = [title[:MAX_TITLE_LENGTH], heading[:MAX_TITLE_LENGTH]]
    interstitials.reject_interstitial(text, titles=titles, signals=signals, tree=tree)
    targets = chain.from_iterable(block.links for block in chain(main_blocks, outline.blocks))
    page_links = links.resolve_links(targets, base_url=base_url, page_url=url)
    if not date and not is_huge:
        date = dates.extract_text_date(tree, outline, url) or dates.extract_script_date(source, url)
    return Page(url, title or heading, text, "html", date, page_links, is_truncated or outline.truncated)


def _truncate_to_tag_limit(source: str, max_tag_count: int) -> tuple[str, bool]:
    if len(source) <= max_tag_count or source.count("<") <= max_tag_count:
        return source, False
    source = SCRIPT.sub("<script></script>", source)
    if source.count("<") <= max_tag_count:
        return source, False
    return source[: next(islice(re.finditer("<", source), max_tag_count, None)).start()], True


def _find_refresh_target(tree: HtmlElement, base_url: str) -> tuple[int, str]:
    for tag in tree.iter("meta"):
        is_refresh = tag.get("http-equiv", "").lower() == "refresh" and not markup.has_ancestor(tag, "noscript")
        if is_refresh and (match := REFRESH.match(tag.get("content", ""))):
            return int(match[1] or 0), links.resolve_url(match[2], base_url)
    # A frame counts as a delayed refresh, so it is followed only if the page itself has little text.
    frame_url = frames.find_largest_frame_url(tree)
    return (MAX_REFRESH_DELAY_SECONDS, links.resolve_url(frame_url, base_url)) if frame_url else (0, "")


def _get_headline(outline: blocks.PageOutline) -> str:
    return next((block.text for block in outline.blocks if block.is_headline), "")


def _extract_title(tree: HtmlElement) -> str:
    titles = (tag.text_content() for tag in tree.iter("title") if not markup.has_ancestor(tag, "svg"))
    return " ".join((next(titles, "").strip() or _get_meta_property(tree, "og:title")).split())


def _get_meta_property(tree: HtmlElement, name: str) -> str:
    return next((tag.get("content", "") for tag in tree.iter("meta") if tag.get("property") == name), "")
