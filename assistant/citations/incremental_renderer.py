"""Renders a streaming answer. Finalized text is rendered once; only a short tail is re-rendered."""

import re
from dataclasses import dataclass, replace
from itertools import accumulate

from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it.token import Token

from assistant.citations.markdown import BLOCK_PARSER
from assistant.citations.render import AnswerRenderer

BLOCK_SPLIT_THRESHOLD = 600  # a longer list, table or code block is finalized in parts
MAX_TAIL_LENGTH = 3000  # any longer tail is split

_INCOMPLETE_MARKUP_PATTERN = re.compile(
    r"(?:!?\[{1,2}[^\[\]\n]{0,200}(?:\]{1,2}\([^()\s]{0,2000})?"
    r"|!?\[[^\[\]\n\d][^\[\]\n]{0,200}\]|\[\[[^\[\]\n]{0,60}\]|【[^】\n]{0,100}"
    r"|(?<!\S)<?https?://\S{0,2000}|(?<!\S)[*_`]{1,3})\Z"
)


@dataclass(frozen=True)
class RenderFrame:
    finalized_html: SafeString  # appended to the HTML finalized earlier
    tail_html: SafeString  # replaces the previous tail


@dataclass(frozen=True)
class _SplitPoint:
    offset: int
    within_block: bool = False
    continuation_prefix: str = ""  # prepended to the remainder to preserve its block type


def repair_incomplete_markup(text: str) -> str:
    """Remove an incomplete citation marker or link from the end of `text`, and close open bold text."""
    if match := _INCOMPLETE_MARKUP_PATTERN.search(text, max(len(text) - 2300, 0)):
        text = text[: match.start()]
    line = text[text.rfind("\n") + 1 :]
    is_bold = line.count("**") % 2 and re.search(r"(?<!\S)\*\*\w[^*`]*\*?\Z", line) and "```" not in text
    return f"{text.rstrip(' *')}**" if is_bold else text


def _find_split_point(text: str) -> _SplitPoint | None:
    """Consider only complete lines, because a partial line does not determine its block."""
    lines = text.split("\n")[:-1]
    line_offsets = [0, *accumulate(len(line) + 1 for line in lines)]
    tokens = [token for token in BLOCK_PARSER.parse(text[: line_offsets[-1]]) if token.map]
    blocks = [token for token in tokens if token.level == 0]
    if len(blocks) > 1:
        return _SplitPoint(line_offsets[_get_line_number(blocks[-1])])
    if len(text) > BLOCK_SPLIT_THRESHOLD and blocks:
        items = [token for token in tokens if token.type == "list_item_open" and token.level == 1]
        if len(items) > 1:
            return _SplitPoint(line_offsets[_get_line_number(items[-1])], True)
        # The last line stays in the tail, because it may end the block.
        first, last = _get_line_number(tokens[-1]), len(lines) - 1
        if tokens[-1].type == "fence" and first + 1 < last < _get_line_number(tokens[-1], 1):
            return _SplitPoint(line_offsets[last], True, f"{lines[first]}\n")
        header = _get_line_number(blocks[0])
        if blocks[0].type == "table_open" and header + 2 < last < _get_line_number(blocks[0], 1):
            return _SplitPoint(line_offsets[last], True, text[line_offsets[header] : line_offsets[header + 2]])
    if len(text) > MAX_TAIL_LENGTH:
        prefix = f"{lines[_get_line_number(tokens[-1])]}\n" if tokens and tokens[-1].type == "fence" else ""
        for separator in ("\n", ". ", " "):
            if (index := text.rfind(separator, BLOCK_SPLIT_THRESHOLD)) >= 0:
                return _SplitPoint(index + len(separator), True, prefix)
        return _SplitPoint(len(repair_incomplete_markup(text)), True, prefix)
    return None


def _get_line_number(token: Token, end: int = 0) -> int:
    return token.map[end] if token.map else 0


class IncrementalRenderer:
    def __init__(self, renderer: AnswerRenderer) -> None:
        self.renderer = renderer
        self._pending_text = ""
        self._is_block_continuation = False

    def append_text(self, text: str) -> RenderFrame:
        self._pending_text += text.replace("\r", "")
        finalized_html = ""
        if split_point := _find_split_point(self._pending_text):
            finalized_html = self._render_part(self.renderer, self._pending_text[: split_point.offset])
            self._pending_text = split_point.continuation_prefix + self._pending_text[split_point.offset :]
            self._is_block_continuation = split_point.within_block
        tail_renderer = replace(self.renderer, titled_source_numbers=set(self.renderer.titled_source_numbers))
        tail_html = self._render_part(tail_renderer, repair_incomplete_markup(self._pending_text))
        return RenderFrame(mark_safe(finalized_html), tail_html)

    def _render_part(self, renderer: AnswerRenderer, text: str) -> SafeString:
        css_class = "part continued" if self._is_block_continuation else "part"
        return format_html('<div class="{}">{}</div>', css_class, renderer.render_html(text))
