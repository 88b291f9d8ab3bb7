import posixpath
import re
from collections import Counter
from itertools import pairwise
from urllib.parse import urlsplit

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.safestring import mark_safe
from markdown_it.token import Token

from assistant.archive.help_index import INDEX_SLUG, HelpPage, get_help_index
from assistant.archive.views import helpers

_markdown = helpers.create_markdown_renderer()


@login_required
def show_help_page(request: HttpRequest, slug: str = "") -> HttpResponse:
    pages, query = get_help_index().pages, helpers.get_search_query(request)
    page = get_help_index().get_page(slug) if slug else pages.get(INDEX_SLUG)
    topic_pages = (topic_page for topic_page in pages.values() if topic_page.slug != INDEX_SLUG)
    html = _render_help_page(page, helpers.parse_highlight_range(request)) if page and not query else ""
    context = {
        "pages": sorted(topic_pages, key=lambda topic_page: topic_page.title),
        "current_page": page if slug else None,
        "query": query,
        "results": helpers.build_result_rows(query, get_help_index().search_passages(query)) if query else [],
        "html": mark_safe(html),
    }
    return render(request, "archive/help.html", context)


def _render_help_page(page: HelpPage, highlight_range: range) -> str:
    tokens = _markdown.parse(page.text)
    _assign_heading_ids(tokens)
    passages = page.passages[highlight_range.start : highlight_range.stop]
    _highlight_lines(tokens, {line for passage in passages for line in page.get_line_range(passage)})
    for token in tokens:
        _rewrite_links(page, token.children or [])
    return str(_markdown.renderer.render(tokens, _markdown.options, {}))


def _assign_heading_ids(tokens: list[Token]) -> None:
    """Use the same anchor ids as GitHub, so that a link works both there and in Help."""
    slug_counts: Counter[str] = Counter()
    for token, inline in pairwise(tokens):
        if token.type == "heading_open":
            text = "".join(child.content for child in inline.children or [])
            slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            token.attrSet("id", f"{slug}-{slug_counts[slug]}" if slug_counts[slug] else slug)
            slug_counts[slug] += 1


def _highlight_lines(tokens: list[Token], lines: set[int]) -> None:
    blocks = (
        token
        for token in tokens
        if token.type in ("tr_open", "list_item_open")
        or (token.type in ("paragraph_open", "fence") and not token.level)
    )
    for index, token in enumerate(block for block in blocks if block.map and not lines.isdisjoint(range(*block.map))):
        token.attrJoin("class", "cited")
        if not index:
            token.attrSet("id", "at")


def _rewrite_links(page: HelpPage, tokens: list[Token]) -> None:
    """Point links to other docs at their Help pages. A link to a file that is not installed becomes plain text."""
    is_broken = False
    for token in tokens:
        if token.type == "link_open":
            target = urlsplit(str(token.attrs["href"]))
            slug = posixpath.normpath(posixpath.join(posixpath.dirname(page.slug), target.path)).removesuffix(".md")
            is_broken = bool(target.path) and not target.scheme and slug not in get_help_index().pages
            if target.scheme:
                token.attrSet("rel", "noopener noreferrer")
            elif target.path and not is_broken:
                token.attrSet("href", f"{reverse('help_page', args=[slug])}#{target.fragment}".removesuffix("#"))
        if token.type in ("link_open", "link_close"):
            token.hidden = is_broken
