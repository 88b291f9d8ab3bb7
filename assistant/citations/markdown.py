"""The Markdown parser for answers: no raw HTML, no link references, and a token for each citation marker."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from assistant.conversations.citation_markers import CitationMarker, find_citation_markers

BARE_URL_PATTERN = re.compile(r"(?:https?://|www\.)[^\s<>\"`]*[^\s<>\"`.,;:!?'’”)\]]", re.IGNORECASE)

# Identifies a marker's placeholder during parsing. `parse_markdown` removes it from the input, so it cannot be forged.
_SENTINEL = "\ufdd0"
_PLACEHOLDER_PATTERN = re.compile(rf"\{{{_SENTINEL}(\d+)\}}")
_LINE_BREAK_PATTERN = re.compile(r"<br ?/?>", re.IGNORECASE)
_TEX_BODY_REGEX = rf"((?:\\[^(\[]|[^\\$`{_SENTINEL}])+?)"  # stops at the next opener, to avoid rescanning
_FORMULA_PATTERN = re.compile(rf"\\\({_TEX_BODY_REGEX}\\\)|\\\[{_TEX_BODY_REGEX}\\\]|\$\${_TEX_BODY_REGEX}\$\$")
_MATH_SYMBOL_PATTERN = re.compile(r"[\\^_=]")


class _AnswerMarkdownParser(MarkdownIt):
    """Parses every link verbatim. `LinkAllowlist` then decides which ones are rendered as links."""

    def validateLink(self, url: str) -> bool:  # noqa: N802
        return True

    def normalizeLink(self, url: str) -> str:  # noqa: N802
        return url

    def normalizeLinkText(self, link: str) -> str:  # noqa: N802
        return link


def _parse_citation_marker(state: StateInline, silent: bool) -> bool:
    if not (match := _PLACEHOLDER_PATTERN.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("marker", "", 0).meta = {"marker": state.env["markers"][int(match[1])]}
    state.pos = match.end()
    return True


def _parse_line_break(state: StateInline, silent: bool) -> bool:
    """Models write <br> in tables, whose cells have no other way to start a line."""
    if not (match := _LINE_BREAK_PATTERN.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("hardbreak", "br", 0)
    state.pos = match.end()
    return True


def _parse_formula(state: StateInline, silent: bool) -> bool:
    """Parse TeX as inline code, because Markdown would consume its backslashes and asterisks."""
    match = _FORMULA_PATTERN.match(state.src, state.pos, state.posMax)
    if not match or not (match[1] or _MATH_SYMBOL_PATTERN.search(match[2] or match[3])):  # "\[sic\]" is no formula
        return False
    if not silent:
        state.push("code_inline", "code", 0).content = " ".join(match[0][2:-2].split())
    state.pos = match.end()
    return True


_PARSER_OPTIONS = {"maxNesting": 20}
BLOCK_PARSER = MarkdownIt("js-default", _PARSER_OPTIONS).disable(["reference", "inline"])
_PARSER = _AnswerMarkdownParser("js-default", _PARSER_OPTIONS).disable("reference")
_PARSER.inline.ruler.push("marker", _parse_citation_marker)
_PARSER.inline.ruler.push("break", _parse_line_break)
_PARSER.inline.ruler.before("escape", "formula", _parse_formula)


@dataclass(frozen=True)
class MarkdownLink:
    url: str
    label_tokens: list[Token]  # empty for a bare URL


InlineNode = Token | MarkdownLink


def parse_markdown(text: str) -> list[Token]:
    """Parse `text`. A "marker" token holds its CitationMarker in `meta["marker"]`."""
    text = text.replace(_SENTINEL, "\ufffd")
    markers = find_citation_markers(text)
    parts, offset = [], 0
    for index, marker in enumerate(markers):
        parts += [text[offset : marker.start], f"{{{_SENTINEL}{index}}}"]
        offset = marker.end
    tokens = _PARSER.parse("".join([*parts, text[offset:]]), {"markers": markers})
    _restore_markers(tokens, text, markers)
    return tokens


def _restore_markers(tokens: Sequence[Token], text: str, markers: list[CitationMarker]) -> None:
    """Restore the original text of the placeholders that were parsed as code."""

    def get_original_marker(match: re.Match[str]) -> str:
        marker = markers[int(match[1])]
        return text[marker.start : marker.end]

    for token in tokens:
        if token.type in ("fence", "code_block", "code_inline"):
            token.content = _PLACEHOLDER_PATTERN.sub(get_original_marker, token.content)
        _restore_markers(token.children or (), text, markers)


def get_inline_nodes(token: Token) -> list[InlineNode]:
    """Return the inline nodes of `token`. Images and bare URLs become links, which contain no link or marker."""
    nodes: list[InlineNode] = []
    open_links: list[MarkdownLink] = []
    for child in token.children or ():
        if child.type == "link_open":
            open_links.append(MarkdownLink(str(child.attrs["href"]), []))
            if len(open_links) == 1:
                nodes.append(open_links[0])
        elif child.type == "link_close":
            open_links.pop()
        elif child.type == "image":
            label = _build_text_token(_PLACEHOLDER_PATTERN.sub("", child.content) or "image")
            if open_links:
                open_links[0].label_tokens.append(label)
            else:
                nodes.append(MarkdownLink(str(child.attrs["src"]), [label]))
        elif open_links and child.type != "marker":
            open_links[0].label_tokens.append(child)
        elif child.type == "text":
            nodes += _split_bare_urls(child.content)
        else:
            nodes.append(child)
    return nodes


def _build_text_token(content: str) -> Token:
    return Token("text", "", 0, content=content)


def _split_bare_urls(text: str) -> list[InlineNode]:
    nodes: list[InlineNode] = []
    offset = 0
    for match in BARE_URL_PATTERN.finditer(text):
        nodes += [_build_text_token(text[offset : match.start()]), MarkdownLink(match[0], [])]
        offset = match.end()
    return [*nodes, _build_text_token(text[offset:])]
