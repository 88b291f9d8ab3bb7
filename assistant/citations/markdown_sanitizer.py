"""Re-serializes a parsed answer as Markdown that is safe in any viewer, under the HTML renderer's rules."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from markdown_it.tree import SyntaxTreeNode

from assistant.citations.links import LinkAllowlist
from assistant.citations.markdown import BARE_URL_PATTERN, InlineNode, MarkdownLink, get_inline_nodes, parse_markdown
from assistant.conversations.citation_markers import CitationMarker

_INLINE_SYNTAX_PATTERN = re.compile(r"[\\`\[]|<(?=\S)|~(?=~)|&(?=#?\w+;)|\*(?! )|(?<! )\*|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START_PATTERN = re.compile(r"^(\d+(?=[.)] )|\[\^?\d+\](?=:)|(?=[>#=]|~~~|[-+](?!\d)))")
_ALIGNMENTS = {"text-align:left": ":--", "text-align:center": ":-:", "text-align:right": "--:"}


def _escape_inline_syntax(text: str) -> str:
    return _INLINE_SYNTAX_PATTERN.sub(r"\\\g<0>", re.sub(r"\s+", " ", text))


def _build_backtick_delimiter(code: str, min_length: int) -> str:
    return "`" * max(min_length, *(len(run) + 1 for run in re.findall("`*", code)))


def format_code_span(code: str) -> str:
    code = re.sub(r"[\r\n]", " ", code)
    padded = f" {code} " if "`" in code or not code else code
    return f"{_build_backtick_delimiter(code, 1)}{padded}{_build_backtick_delimiter(code, 1)}"


def escape_markdown(text: str) -> str:
    """Escape `text` as one literal line. URLs become code spans, because viewers would link them."""
    parts = re.split(f"({BARE_URL_PATTERN.pattern})", text, flags=re.IGNORECASE)
    return "".join(
        format_code_span(part) if index % 2 else _escape_inline_syntax(part) for index, part in enumerate(parts)
    )


def format_code_block(code: str, language: str = "") -> str:
    code, fence = code.removesuffix("\n"), _build_backtick_delimiter(code, 3)
    return f"{fence}{language}\n{code}\n{fence}"


def _indent_lines(text: str, first_prefix: str, continuation_prefix: str) -> str:
    return first_prefix + text.replace("\n", f"\n{continuation_prefix}")


@dataclass(frozen=True)
class MarkdownSanitizer:
    links: LinkAllowlist
    format_marker: Callable[[CitationMarker], str]

    def sanitize_markdown(self, text: str) -> str:
        return self._serialize_blocks(SyntaxTreeNode(parse_markdown(text)).children)

    def _serialize_blocks(self, nodes: Sequence[SyntaxTreeNode]) -> str:
        return "\n\n".join(map(self._serialize_block, nodes))

    def _serialize_block(self, node: SyntaxTreeNode) -> str:
        match node.type:
            case "fence" | "code_block":
                return format_code_block(node.content, "".join(re.findall(r"^[\w+#-]+", node.info.strip())))
            case "heading":
                return f"{'#' * int(node.tag[1])} " + self._serialize_inline_content(node).replace("\n", " ")
            case "blockquote":
                return _indent_lines(self._serialize_blocks(node.children), "> ", "> ")
            case "bullet_list" | "ordered_list":
                numbered = enumerate(node.children, int(node.attrs.get("start", 1)))
                items = ((f"{number}. " if node.type == "ordered_list" else "- ", item) for number, item in numbered)
                return "\n".join(
                    _indent_lines(self._serialize_blocks(item.children), bullet, " " * len(bullet))
                    for bullet, item in items
                )
            case "table":
                return self._serialize_table([row for part in node.children for row in part.children])
            case "hr":
                return "***"
        # A line of text must not open a block, and "[1]: URL" must not define a link reference.
        lines = (line.strip() for line in self._serialize_inline_content(node).split("\n"))
        return "\n".join(_BLOCK_START_PATTERN.sub(r"\1\\", line) for line in lines)

    def _serialize_table(self, rows: list[SyntaxTreeNode]) -> str:
        cells = [
            [self._serialize_inline_content(cell).replace("|", "\\|").replace("\n", " ") for cell in row.children]
            for row in rows
        ]
        cells.insert(1, [_ALIGNMENTS.get(str(cell.attrs.get("style")), "---") for cell in rows[0].children])
        return "\n".join(f"| {' | '.join(row)} |" for row in cells)

    def _serialize_inline_content(self, node: SyntaxTreeNode) -> str:
        token = node.children[0].token
        return self._join_inline_nodes(get_inline_nodes(token)) if token else ""

    def _join_inline_nodes(self, nodes: Sequence[InlineNode]) -> str:
        """Separate adjacent nodes that would otherwise parse as a link, an image or a different code span."""
        parts = [""]
        for part in filter(None, map(self._serialize_inline_node, nodes)):
            needs_space = parts[-1][-1:] + part[0] in ("](", "``") or (parts[-1].endswith("!") and "](" in part)
            parts.append(" " * (needs_space or parts[-1].endswith("<")) + part)
        return "".join(parts)

    def _serialize_inline_node(self, node: InlineNode) -> str:
        if isinstance(node, MarkdownLink):
            return self._serialize_link(node)
        match node.type:
            case "marker":
                return self.format_marker(node.meta["marker"])
            case "code_inline":
                return format_code_span(node.content)
            case "softbreak" | "hardbreak":
                return "\n"
        return node.markup if node.nesting else escape_markdown(node.content)

    def _serialize_link(self, link: MarkdownLink) -> str:
        if url := self.links.get_allowed_url(link.url):
            label = "".join(_escape_inline_syntax(token.content) for token in link.label_tokens).replace("]", "\\]")
            return f"[{label}](<{url.url}>) ({url.host})" if label else f"<{url.url}>"
        code_span = format_code_span(link.url)
        return f"{self._join_inline_nodes(link.label_tokens)} ({code_span})" if link.label_tokens else code_span
