"""Conversion of an HTML tree to a list of Markdown blocks, with the range of blocks that each element spans."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate

from lxml import etree
from lxml.html import HtmlElement

HEADING_PREFIXES = {f"h{level}": "#" * level + " " for level in range(1, 7)}
BLOCK_TAGS = {
    *HEADING_PREFIXES, "address", "article", "aside", "blockquote", "body", "button", "caption", "center", "dd",
    "details", "dialog", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hgroup",
    "hr", "legend", "li", "main", "menu", "nav", "ol", "p", "pre", "section", "summary", "table", "td", "th", "tr",
    "ul",
}  # fmt: skip
LAYOUT_TAGS = ("table", "pre", "h1", "h2", "h3", "form", "blockquote")
MAX_LABEL_LENGTH = 25  # a block of at most this length is a label, not prose
CHARS_PER_BLOCK = 12  # limits the block count, because every block costs the same to score
STRIKETHROUGH_TAGS = {"del", "s", "strike"}
EXPONENT = re.compile(r"[-−+]?\d|[-−]?[knx]\b")
MAX_CELL_LENGTH = 800
MAX_CELL_SPAN = 50
HAS_COLUMNS = etree.XPath("boolean((tr|*/tr)[position() < 20]/*[2])")
HAS_LONG_CELL = etree.XPath(f"boolean(.//td[string-length(normalize-space()) > {MAX_CELL_LENGTH}])")
INVISIBLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\xad\u200b\ufeff]")


@dataclass(slots=True)
class MarkdownBlock:
    text: str
    type: str  # heading, item, code, table or text
    prefix: str  # the Markdown before `text`, or the language of a code block
    link_text_length: int  # the number of characters of `text` inside links
    links: list[tuple[str, str]]

    @property
    def prose_length(self) -> int:
        return max(len(self.text) - self.link_text_length - MAX_LABEL_LENGTH, 0)

    @property
    def is_headline(self) -> bool:
        return self.prefix == "# "

    @property
    def is_link(self) -> bool:
        return self.link_text_length > 0.75 * len(self.text)


@dataclass(slots=True)
class ElementSpan:
    element: HtmlElement
    start: int
    end: int

    def contains_span(self, other: ElementSpan) -> bool:
        return self.start <= other.start and other.end <= self.end


@dataclass
class PageOutline:
    blocks: list[MarkdownBlock] = field(default_factory=list)
    spans: list[ElementSpan] = field(default_factory=list)  # in post-order: inner elements first
    truncated: bool = False


class PrefixSum:
    """Takes one number per block, and returns the sum over any span in constant time."""

    def __init__(self, numbers: Iterable[float]) -> None:
        self._cumulative_sums = [0, *accumulate(numbers)]
        self.total = self._cumulative_sums[-1]

    def __call__(self, span: ElementSpan) -> float:
        return self._cumulative_sums[span.end] - self._cumulative_sums[span.start]


def build_coverage_mask(spans: Iterable[ElementSpan], block_count: int) -> list[bool]:
    """Return, for each block, whether it is inside any of `spans`."""
    edges = [0] * (block_count + 1)
    for span in spans:
        edges[span.start] += 1
        edges[span.end] -= 1
    return [depth > 0 for depth in accumulate(edges[:block_count])]


def build_outline(tree: HtmlElement, max_chars: int) -> PageOutline:
    builder = _OutlineBuilder(max_chars)
    builder.visit_block_element(tree)
    return builder.outline


def render_markdown(blocks: Iterable[MarkdownBlock]) -> str:
    parts = []
    previous_type = ""
    for block in blocks:
        parts.append("\n" if block.type == previous_type == "item" else "\n\n")
        if block.type == "code":
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", block.text))])
            parts.append(f"{fence}{block.prefix}\n{block.text}\n{fence}")
        else:
            parts.append(block.prefix + block.text)
        previous_type = block.type
    return "".join(parts[1:])


class _OutlineBuilder:
    def __init__(self, max_chars: int) -> None:
        self.outline = PageOutline()
        self.remaining_chars = max_chars
        self.max_block_count = max_chars // CHARS_PER_BLOCK
        self.text_parts: list[str] = []
        self.links: list[tuple[str, str]] = []
        self.link_text_length = 0
        self.link_target: str | None = None  # the href of the enclosing link
        self.block_type, self.prefix = "text", ""
        self.list_counters: list[int | None] = []  # the next number of each open list; None for bullets

    def visit_children(self, element: HtmlElement) -> None:
        # Most text nodes are whitespace between block elements.
        if (text := element.text) and (self.text_parts or not text.isspace()):
            self.append_text(text)
        for child in element if len(element) else ():
            if self.remaining_chars < 0 or len(self.outline.blocks) > self.max_block_count:
                self.outline.truncated = True
                return
            tag = child.tag
            if tag in BLOCK_TAGS:
                self.visit_block_element(child)
            elif tag == "a":
                self.visit_link(child)
            elif tag == "br":
                self.text_parts.append("\0")
            elif tag != "head":
                self.visit_inline_element(child)
            if (text := child.tail) and (self.text_parts or not text.isspace()):
                self.append_text(text)

    def append_text(self, text: str) -> None:
        self.text_parts.append(text)
        if self.link_target is not None:
            self.link_text_length += len(text.strip())

    def visit_inline_element(self, element: HtmlElement) -> None:
        tag = element.tag
        if tag == "sup" and self.is_exponent(element):
            self.text_parts.append("^")  # otherwise 10 cubed becomes 103
        is_strikethrough = tag in STRIKETHROUGH_TAGS and _get_text_content(element).strip()
        if is_strikethrough and next(element.iter(*BLOCK_TAGS), None) is None:
            self.text_parts.append("~~")  # otherwise an old price looks current
            self.visit_children(element)
            self.text_parts.append("~~")
        else:
            self.visit_children(element)

    def is_exponent(self, superscript: HtmlElement) -> bool:
        previous_char = self.text_parts[-1][-1] if self.text_parts else ""
        if not (previous_char.isalnum() or previous_char == ")") or not EXPONENT.match(_get_text_content(superscript)):
            return False
        is_footnote = self.link_target is not None or superscript.find(".//a") is not None
        return previous_char.isdigit() or not is_footnote

    def visit_link(self, element: HtmlElement) -> None:
        target = element.get("href")
        if target is None:
            self.visit_children(element)
            return
        link_text = _get_text_content(element) if len(element) else element.text or ""
        if target.startswith("#") and link_text.strip() in ("#", "¶", "§", "🔗", "\uf0c1"):
            return  # a heading's permalink
        self.links.append((link_text, target))
        outer_target, self.link_target = self.link_target, target
        self.visit_children(element)
        self.link_target = outer_target

    def visit_block_element(self, element: HtmlElement) -> None:
        self.flush_block()
        blocks, tag = self.outline.blocks, str(element.tag)
        start = len(blocks)
        if tag == "pre":
            self.visit_code_block(element)
        elif tag == "table" and _is_data_table(element):
            self.visit_table(element)
        elif tag in ("ul", "ol"):
            start_value = element.get("start", "")
            self.list_counters.append(
                None if tag == "ul" else int(start_value) if re.fullmatch("[0-9]{1,9}", start_value) else 1
            )
            self.visit_children(element)
            self.flush_block()
            self.list_counters.pop()
        else:
            has_prefix = self.set_block_prefix(tag)
            self.visit_children(element)
            self.flush_block()
            if has_prefix:
                self.block_type, self.prefix = "text", ""
        if len(blocks) > start:
            self.outline.spans.append(ElementSpan(element, start, len(blocks)))

    def set_block_prefix(self, tag: str) -> bool:
        if tag in HEADING_PREFIXES:
            self.block_type, self.prefix = "heading", HEADING_PREFIXES[tag]
        elif tag == "li":
            number = self.list_counters[-1] if self.list_counters else None
            indent = "  " * min(len(self.list_counters) - 1, 6)
            self.block_type, self.prefix = "item", indent + ("- " if number is None else f"{number}. ")
            if number is not None:
                self.list_counters[-1] = number + 1
        elif tag == "blockquote":
            self.block_type, self.prefix = "text", "> "
        else:
            return False
        return True

    def pop_buffered_text(self) -> str:
        text = " ".join("".join(self.text_parts).split())
        self.text_parts.clear()
        if "\0" in text:  # line breaks
            text = re.sub(r"\n{3,}", "\n\n", "\n".join(line.strip() for line in text.split("\0")))
        return text if text.isprintable() else INVISIBLE.sub("", text).strip()

    def flush_block(self) -> None:
        if self.text_parts and (text := self.pop_buffered_text()):
            if self.block_type == "heading":
                text = text.replace("\n", " ")
            self.append_block(text, self.block_type, self.prefix)
            self.block_type, self.prefix = "text", ""

    def append_block(self, text: str, block_type: str, prefix: str) -> None:
        self.outline.blocks.append(MarkdownBlock(text, block_type, prefix, self.link_text_length, self.links))
        self.remaining_chars -= len(text)
        self.link_text_length, self.links = 0, []

    def visit_code_block(self, element: HtmlElement) -> None:
        text = INVISIBLE.sub("", _get_preformatted_text(element)).strip("\n").rstrip()
        classes = " ".join(part.get("class", "") for part in (element, *element.iterchildren("code")))
        language = re.search(r"\blang(?:uage)?-([\w+#]+)", classes)
        if text:
            self.append_block(text, "code", language[1] if language else "")

    def visit_table(self, element: HtmlElement) -> None:
        for caption in element.iterchildren("caption"):
            self.visit_block_element(caption)
        rows: list[list[str]] = []
        row_spans: dict[int, tuple[str, int]] = {}  # column index → text, remaining rows
        remaining_chars = self.remaining_chars
        for row in element.iter("tr"):
            if remaining_chars < 0:
                self.outline.truncated = True
                break
            if any(cells := self.extract_row_cells(row, row_spans)):
                rows.append(cells)
                remaining_chars -= sum(map(len, cells)) + 3 * len(cells)
        if rows:
            width = max(map(len, rows))
            rows[:1] = [rows[0] + [""] * (width - len(rows[0])), ["---"] * width]
            self.append_block("\n".join(f"| {' | '.join(cells)} |" for cells in rows), "table", "")

    def extract_row_cells(self, row: HtmlElement, row_spans: dict[int, tuple[str, int]]) -> list[str]:
        cells: list[str] = []
        for cell in row.iter("td", "th"):
            while len(cells) in row_spans:
                text, remaining_rows = row_spans.pop(len(cells))
                if remaining_rows > 1:
                    row_spans[len(cells)] = text, remaining_rows - 1
                cells.append(text)
            for part in cell.iterdescendants(*BLOCK_TAGS) if len(cell) else ():
                part.tag = "span"
                part.append(part.makeelement("br"))
                part.addprevious(part.makeelement("br"))
            self.visit_children(cell)
            text = " ".join(self.pop_buffered_text().split()).replace("|", "\\|")
            if (row_count := _get_cell_span(cell, "rowspan")) > 1:
                row_spans[len(cells)] = text, row_count - 1
            cells += [text] + [""] * min(_get_cell_span(cell, "colspan") - 1, MAX_CELL_SPAN - len(cells))
        return cells


def _get_text_content(element: HtmlElement) -> str:
    """Equivalent to `text_content()`, without the XPath overhead."""
    return etree.tostring(element, method="text", encoding=str, with_tail=False)


def _get_cell_span(cell: HtmlElement, name: str) -> int:
    value = cell.get(name)
    return min(int(value), MAX_CELL_SPAN) if value and re.fullmatch("[0-9]{1,9}", value) else 1


def _is_data_table(table: HtmlElement) -> bool:
    """Distinguish a data table from a layout table."""
    if table.get("role") == "presentation" or next(table.iterdescendants(*LAYOUT_TAGS), None) is not None:
        return False
    if not HAS_COLUMNS(table):
        return False
    has_header = next(table.iter("th"), None) is not None
    return has_header or not HAS_LONG_CELL(table)


def _get_preformatted_text(element: HtmlElement) -> str:
    parts = [element.text or ""]
    for child in element:
        text = _get_preformatted_text(child)
        ends_line = child.tag == "br" or (child.tag in BLOCK_TAGS and not (child.tail or "").startswith("\n"))
        if child.tag != "button":
            parts.append(text.removesuffix("\n") + "\n" if ends_line else text)
        parts.append(child.tail or "")
    return "".join(parts)
