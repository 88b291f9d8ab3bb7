"""Renders answers as HTML. For any input, the output contains only allowlisted tags and no image."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

import nh3
from django.utils.safestring import SafeString, mark_safe
from markdown_it.token import Token

from assistant.citations.links import LinkAllowlist, build_source_href
from assistant.citations.markdown import InlineNode, MarkdownLink, get_inline_nodes, parse_markdown
from assistant.citations.syntax_highlighting import highlight_code
from assistant.conversations.citation_markers import CitationMarker
from assistant.conversations.models import Source

StoredClaim = Mapping[str, Any]  # a serialized verification.CheckedClaim

VERDICT_LABELS = {
    "found": "found in source",
    "partial": "partly found",
    "not_found": "not found",
    "not_checked": "not checked",
}
FAILED_VERDICTS = ("partial", "not_found")
MAX_CHIP_TITLE_LENGTH = 80

_BLOCK_TAGS = {"p", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "blockquote", "table"}
_INNER_TAGS = {"li", "thead", "tbody", "tr", "th", "td", "hr", "pre", "div"}
_INLINE_TAGS = {"br", "code", "strong", "em", "s", "a", "span", "button"}
_PUNCTUATION_PATTERN = re.compile(r"[.,;:!?)。，、！？؟،]*")
_SANITIZER = nh3.Cleaner(
    tags=_BLOCK_TAGS | _INNER_TAGS | _INLINE_TAGS,
    attributes={
        "*": {"class", "dir"},
        "a": {"href", "target", "data-n", "data-cite"},
        "button": {"type", "data-copy", "data-cite", "title"},
        "span": {"title"},
        "ol": {"start"},
        "pre": {"tabindex"},
        "div": {"tabindex"},
    },
    url_schemes={"http", "https"},
    link_rel="noopener noreferrer",
)


def format_verdict(claim: StoredClaim) -> str:
    missing = ", ".join(f"“{phrase}”" for phrase in claim["missing"]) if claim["verdict"] == "partial" else ""
    return VERDICT_LABELS[claim["verdict"]] + (f": missing {missing}" if missing else "")


def get_supporting_span(claim: StoredClaim | None, source: Source) -> tuple[int, int]:
    """Return the (start, end) of the sentence in `source.passage` that supports `claim`, or (0, 0)."""
    start, end = claim["quotes"].get(str(source.n), (0, 0)) if claim and claim["verdict"] != "not_found" else (0, 0)
    return start, end


@dataclass
class AnswerRenderer:
    """Renders one answer. While `streaming`, there are no claims and no syntax highlighting."""

    sources: Mapping[int, Source]
    links: LinkAllowlist
    claims: Sequence[StoredClaim] = ()
    streaming: bool = False
    titled_source_numbers: set[int] = field(default_factory=set)  # sources whose title a chip has already shown

    def __post_init__(self) -> None:
        self._claims_by_offset = {offset: claim for claim in self.claims for offset in claim["marks"]}

    def render_html(self, text: str) -> SafeString:
        return mark_safe(_SANITIZER.clean("".join(map(self._render_block, parse_markdown(text)))))

    def _render_block(self, token: Token) -> str:
        if token.type == "inline":
            return self._render_inline_nodes(get_inline_nodes(token))
        if token.type in ("fence", "code_block"):
            return self._render_code_block(token)
        if token.hidden:
            return ""
        # The page's own title is its h1.
        tag = "h2" if token.tag == "h1" else token.tag
        if token.nesting < 0:
            return f"</{tag}>" + "</div>" * (tag == "table")
        # dir="auto" ignores descendants that have their own dir, so only top-level blocks get it.
        attributes = ' dir="auto"' if tag in _BLOCK_TAGS and token.level == 0 else ""
        if start := token.attrs.get("start"):
            attributes += f' start="{start}"'
        if style := token.attrs.get("style"):
            attributes += f' class="{str(style).removeprefix("text-align:")}"'
        return '<div class="scroll" tabindex="0">' * (tag == "table") + f"<{tag}{attributes}>"

    def _render_code_block(self, token: Token) -> str:
        language = next(iter(token.info.split()), "")[:30]
        code = highlight_code(token.content.removesuffix("\n"), "" if self.streaming else language)
        return (
            f'<div class="code" dir="ltr"><div class="code-head"><span>{escape(language)}</span>'
            '<button type="button" class="copy-code">Copy</button></div>'
            f'<pre tabindex="0"><code>{code}</code></pre></div>'
        )

    def _render_inline_nodes(self, nodes: list[InlineNode]) -> str:
        parts: list[str] = []
        follows_marker = False
        for node in nodes:
            if isinstance(node, Token) and node.type == "marker":
                parts += self._render_marker(node.meta["marker"])
                follows_marker = True
                continue
            html = self._render_inline_node(node)
            # Keep punctuation with the preceding chip, or it could wrap onto its own line.
            if follows_marker and (punctuation := _PUNCTUATION_PATTERN.match(html)) and punctuation[0]:
                parts[-1] = f'<span class="tied">{parts[-1]}{punctuation[0]}</span>'
                html = html[punctuation.end() :]
            parts.append(html)
            follows_marker = False
        return "".join(parts)

    def _render_inline_node(self, node: InlineNode) -> str:
        if isinstance(node, MarkdownLink):
            return self._render_link(node)
        match node.type:
            case "code_inline":
                return f"<code>{escape(node.content)}</code>"
            case "softbreak" | "hardbreak":
                return "<br>"
        if node.nesting:
            return f"<{node.tag}>" if node.nesting > 0 else f"</{node.tag}>"
        return escape(node.content)

    def _render_link(self, link: MarkdownLink) -> str:
        label = "".join(map(self._render_inline_node, link.label_tokens))
        if url := self.links.get_allowed_url(link.url):
            start_tag = f'<a href="{escape(url.url)}" target="_blank">'
            if not label:
                return f"{start_tag}{escape(url.url)}</a>"
            return f'{start_tag}{label}</a> <span class="host" dir="ltr">({escape(url.host)})</span>'
        escaped_url = escape(link.url)
        return (
            f'{label or escaped_url} <button type="button" class="copy-link" data-copy="{escaped_url}" '
            f'title="Not a source or a URL that you typed: {escaped_url}">Copy link</button>'
        )

    def _render_marker(self, marker: CitationMarker) -> list[str]:
        claim = self._claims_by_offset.get(marker.start)
        chips = [self._render_chip(number, marker, claim) for number in marker.source_numbers]
        if not (claim and claim["verdict"] in FAILED_VERDICTS and marker.start == claim["marks"][-1]):
            return chips
        number = next((number for number in marker.source_numbers if number in self.sources), marker.source_numbers[0])
        start_tag = f'<button type="button" class="verdict {claim["verdict"]}" data-cite="{number}?at={marker.start}">'
        return [*chips, f"{start_tag}{escape(format_verdict(claim))}</button>"]

    def _render_chip(self, number: int, marker: CitationMarker, claim: StoredClaim | None) -> str:
        if not (source := self.sources.get(number)):
            return f'<span class="chip unknown" title="No source has this number">[{number}] no such source</span>'
        start, end = get_supporting_span(claim, source)
        if not (href := build_source_href(source, source.passage[start:end] if end else "")):
            return f'<span class="chip removed">[{number}] source removed</span>'
        title = "" if source.title == source.site else f" · {source.title[:MAX_CHIP_TITLE_LENGTH]}"
        is_repeated = number in self.titled_source_numbers
        hides_title = href.startswith("http") and (is_repeated or len(marker.source_numbers) > 2)
        self.titled_source_numbers.add(number)
        citation_key = f"{number}?at={marker.start}" if claim else number
        return (
            f'<a class="chip" href="{escape(href)}" target="_blank" data-n="{number}" data-cite="{citation_key}" '
            f'dir="ltr">{escape(source.site)}'
            f'<span class="{"sr-only" if hides_title else "chip-title"}">{escape(title)}</span></a>'
        )
