"""Boilerplate detection: menus, banners, bylines and comments.

Elements are classified by tag, role and class name. A classification is ignored if it would remove most of the text.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from websearch.reading.blocks import ElementSpan, PageOutline, PrefixSum, build_coverage_mask

BOILERPLATE_TAGS = {"nav", "footer", "dialog"}
BOILERPLATE_ROLES = {"navigation", "banner", "contentinfo", "complementary", "dialog", "alertdialog", "search", "menu"}
BOILERPLATE_KEYWORDS = {
    "footer", "cookie", "cookies", "consent", "gdpr", "onetrust", "cookiebot", "cmplz", "modal", "popup",
}  # fmt: skip
ASIDE_TAGS = {"aside", "figcaption", "form", "menu"}
ASIDE_ROLES = {"menubar", "toolbar", "tooltip"}
ASIDE_KEYWORDS = {
    "nav", "navbar", "navigation", "subnav", "sidenav", "menu", "submenu", "megamenu", "breadcrumb", "breadcrumbs",
    "pagination", "pager", "prev", "toc", "skip", "masthead", "topbar", "toolbar", "dropdown", "drawer", "sidebar",
    "widget", "search", "filter", "filters", "facets", "cart", "login", "print", "feedback", "respond",
    "newsletter", "subscribe", "subscription", "signup", "share", "sharing", "sharedaddy", "social", "socials",
    "related", "relatedposts", "similar", "recommended", "recommendations", "popular", "trending",
    "ad", "ads", "advert", "advertisement", "sponsor", "sponsored", "promo", "outbrain", "taboola",
    "testimonial", "testimonials", "author", "byline", "bio", "signature", "meta", "metadata", "tags",
    "caption", "credit", "copyright", "disclosure", "disclaimer",
}  # fmt: skip
COMMENT_KEYWORDS = {"comment", "comments", "commentlist", "disqus"}
CONTENT_KEYWORDS = {"embed", "admonition", "note", "tip", "warning", "caution", "footnote"}
CLASSIFIED_TAGS = BOILERPLATE_TAGS | ASIDE_TAGS | {"button", "header"}
ALL_KEYWORDS = BOILERPLATE_KEYWORDS | ASIDE_KEYWORDS | COMMENT_KEYWORDS | CONTENT_KEYWORDS | {"header"}
QUALIFIERS = {"has", "no", "with", "is", "tag", "category"}  # "has-sidebar" is not a sidebar
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")

# The maximum fraction of a page's prose that one boilerplate element, or one group of asides, may remove.
MAX_BOILERPLATE_RATIO = 0.95
MAX_ASIDE_RATIO = 0.4
# Comments are the content when they outweigh the rest by this much, or the rest is shorter than a paragraph.
THREAD_RATIO = 4
MIN_PARAGRAPH_LENGTH = 300
MAX_BUTTON_LENGTH = 30  # a longer button is the question of an FAQ entry


@dataclass(frozen=True)
class BoilerplateMasks:
    definite_mask: list[bool]  # per block: certainly boilerplate
    probable_mask: list[bool]  # per block: probably boilerplate; includes `definite_mask`
    is_thread: bool


def detect_boilerplate(outline: PageOutline, *, is_declared_thread: bool) -> BoilerplateMasks:
    blocks = outline.blocks
    spans_by_type = _classify_spans(outline)
    block_weights = [block.prose_length + len(block.text) / 10 for block in blocks]

    def extend_mask(groups: Iterable[list[ElementSpan]], max_ratio: float, mask: list[bool]) -> list[bool]:
        remaining = PrefixSum(0 if is_masked else weight for weight, is_masked in zip(block_weights, mask, strict=True))
        minor_spans = (
            span for group in groups if sum(map(remaining, group)) <= max_ratio * remaining.total for span in group
        )
        return _merge_masks(mask, build_coverage_mask(minor_spans, len(blocks)))

    # A span of one or two blocks cannot be a misnamed wrapper, however long its text is.
    small_spans = (span for span in spans_by_type["definite"] if span.end - span.start < 3)
    small_mask = build_coverage_mask(small_spans, len(blocks))
    initial_mask = [False] * len(blocks) if all(small_mask) else small_mask
    definite_mask = extend_mask(([span] for span in spans_by_type["definite"]), MAX_BOILERPLATE_RATIO, initial_mask)
    # Asides of one class are weighed together: twenty small "promo" cards may be all that a page is.
    aside_groups: dict[object, list[ElementSpan]] = defaultdict(list)
    for span in spans_by_type["aside"]:
        classes = span.element.get("class", "").split()
        aside_groups[(span.element.tag, classes[0]) if classes else id(span)].append(span)
    probable_mask = extend_mask(aside_groups.values(), MAX_ASIDE_RATIO, definite_mask)

    comment_mask = build_coverage_mask(spans_by_type["comments"], len(blocks))
    weight_by_is_comment = {True: 0.0, False: 0.0}
    for weight, is_masked, is_comment in zip(block_weights, probable_mask, comment_mask, strict=True):
        weight_by_is_comment[is_comment] += 0 if is_masked else weight
    thread_ratio = THREAD_RATIO if weight_by_is_comment[False] > MIN_PARAGRAPH_LENGTH else 1
    is_thread = is_declared_thread or weight_by_is_comment[True] > weight_by_is_comment[False] * thread_ratio
    if spans_by_type["comments"] and not is_thread:
        probable_mask = extend_mask(aside_groups.values(), MAX_ASIDE_RATIO, _merge_masks(definite_mask, comment_mask))
    return BoilerplateMasks(definite_mask, probable_mask, is_thread)


def is_main_element(span: ElementSpan) -> bool:
    return span.element.tag == "main" or span.element.get("role") == "main"


def _merge_masks(first: list[bool], second: list[bool]) -> list[bool]:
    return [in_first or in_second for in_first, in_second in zip(first, second, strict=True)]


def _classify_spans(outline: PageOutline) -> dict[str, list[ElementSpan]]:
    headline_count = PrefixSum(block.is_headline for block in outline.blocks)
    text_length = PrefixSum(len(block.text) for block in outline.blocks)
    link_length = PrefixSum(block.link_text_length for block in outline.blocks)
    main_span = max(filter(is_main_element, outline.spans), key=text_length, default=None)
    spans_by_type = defaultdict(list)
    for span in outline.spans:
        tag, role, keywords = span.element.tag, span.element.get("role"), _get_element_keywords(span, outline)
        if not (keywords or role or tag in CLASSIFIED_TAGS):
            continue
        if tag in ("html", "body") or (main_span and span.contains_span(main_span)) or keywords & CONTENT_KEYWORDS:
            continue
        if tag in BOILERPLATE_TAGS or role in BOILERPLATE_ROLES or keywords & BOILERPLATE_KEYWORDS:
            spans_by_type["aside" if headline_count(span) else "definite"].append(span)
        elif keywords & COMMENT_KEYWORDS and not headline_count(span):
            spans_by_type["comments"].append(span)
        elif (
            tag in ASIDE_TAGS
            or role in ASIDE_ROLES
            or keywords & ASIDE_KEYWORDS
            or ("button" in (tag, role) and text_length(span) <= MAX_BUTTON_LENGTH)
            or (
                (tag == "header" or "header" in keywords)
                and not headline_count(span)
                and link_length(span) > text_length(span) / 2
            )
        ):
            spans_by_type["aside"].append(span)
    return spans_by_type


def _get_element_keywords(span: ElementSpan, outline: PageOutline) -> frozenset[str]:
    classes, element_id = span.element.get("class", ""), span.element.get("id")
    if not element_id:
        return _extract_attribute_keywords(classes)
    # In documentation, section ids derive from headings, so an id such as "cookies" may be the topic.
    is_section = span.end - span.start == 1 or "section" in (span.element.tag, classes)
    if is_section and outline.blocks[span.start].type == "heading" and element_id != "comments":
        return _extract_attribute_keywords(classes)
    return _extract_attribute_keywords(classes) | _extract_attribute_keywords(element_id[:30])


@lru_cache(maxsize=2048)
def _extract_attribute_keywords(names: str) -> frozenset[str]:
    return frozenset(chain.from_iterable(map(_extract_name_keywords, names.split())))


@lru_cache(maxsize=4096)
def _extract_name_keywords(name: str) -> tuple[str, ...]:
    words = list(map(str.lower, WORD.findall(name)))
    is_utility = "[" in name or ":" in name
    keywords = ALL_KEYWORDS.intersection(words)
    if not keywords or words[0] in QUALIFIERS or is_utility:
        return ()
    is_page_builder = "elementor" in words  # Elementor names every content element a widget
    return tuple(keywords - {"widget"} if is_page_builder else keywords)
