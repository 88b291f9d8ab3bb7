"""HTML parsing, and removal of invisible elements."""

import re
from collections.abc import Callable
from functools import cache
from html import escape
from typing import Any, cast

from lxml import etree
from lxml.html import HtmlElement, HTMLParser

from websearch.reading import styles

MAX_DEPTH = 200  # libxml2 silently stops at depth 256
NON_CONTENT_TAGS = (
    "script", "style", "template", "svg", "iframe", "object", "canvas", "video", "audio", "select", "datalist",
    "textarea", "noembed", "noframes", "annotation", "annotation-xml", "rp", "rt", "title",
)  # fmt: skip
HIDING_CLASSES = {"hidden", "hide", "d-none", "sr-only", "visually-hidden", "visuallyhidden", "screen-reader-text"}
RESPONSIVE_DISPLAY_CLASS = re.compile(r"\b(?:(?:sm|md|lg|xl):|d-(?:sm|md|lg|xl)-)(?:block|flex|grid|inline|table)")
REACT_STREAMING_ID = re.compile(r"S:[0-9a-f]+")  # React sends late parts of a page hidden, under such ids
MIN_CONTENT_LENGTH = 500
TEXT_LENGTH = etree.XPath("string-length(normalize-space())")


def parse_html_tree(markup: str) -> HtmlElement:
    # Browsers ignore these end tags, but libxml2 would put the remaining markup outside the body.
    data = re.sub(r"</(?:body|html|BODY|HTML)\s*>", "", markup).encode()
    parser = _create_parser()
    tree = etree.fromstring(data, parser)
    if any(error.type_name == "ERR_RESOURCE_LIMIT" or "depth" in error.message for error in parser.error_log):
        flattening_parser = etree.HTMLParser(encoding="utf-8", target=cast(Any, _Flattener()))
        tree = etree.fromstring(etree.fromstring(data, flattening_parser), _create_parser())
    tree = _create_parser().makeelement("html") if tree is None else tree
    _move_content_out_of_head(tree)
    return tree


def _move_content_out_of_head(tree: HtmlElement) -> None:
    """Without a <body> tag, libxml2 leaves HTML5 elements such as <main> in the head. Browsers start the body there."""
    if misplaced := tree.xpath("head/*[self::main or self::article or self::section or self::header or self::nav]"):
        body = next(tree.iter("body"), None)
        (etree.SubElement(tree, "body") if body is None else body)[:0] = misplaced


def has_ancestor(element: HtmlElement, tag: str) -> bool:
    return next(element.iterancestors(tag), None) is not None


def _create_parser() -> HTMLParser:
    parser = HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, collect_ids=False)
    parser.set_element_class_lookup(etree.ElementDefaultClassLookup(HtmlElement))  # the default lookup runs in Python
    return parser


class _Flattener:
    """An lxml parser target that serializes the markup, closing elements early at MAX_DEPTH."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.depth = 0
        self.open_elements: list[tuple[str, int]] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self.open_elements) >= MAX_DEPTH:
            while len(self.open_elements) > MAX_DEPTH // 2:
                self.parts.append(f"</{self.open_elements.pop()[0]}>")
        self.depth += 1
        self.open_elements.append((tag, self.depth))
        attribute_text = "".join(f' {name}="{escape(value)}"' for name, value in attributes.items())
        self.parts.append(f"<{tag}{attribute_text}>")

    def end(self, tag: str) -> None:
        if self.open_elements and self.open_elements[-1][1] == self.depth:
            self.open_elements.pop()
            self.parts.append("" if tag == "br" else f"</{tag}>")
        self.depth -= 1

    def data(self, text: str) -> None:
        is_raw_text = self.open_elements and self.open_elements[-1][0] in ("script", "style")
        self.parts.append(text if is_raw_text else escape(text))

    def close(self) -> bytes:
        return "".join(self.parts).encode()


def remove_hidden_elements(tree: HtmlElement) -> None:
    """Remove scripts, controls and hidden text."""
    sheets = styles.StyleSheetIndex(sheet for sheet in tree.iter("style") if not has_ancestor(sheet, "noscript"))
    etree.strip_elements(tree, *NON_CONTENT_TAGS, with_tail=False)
    get_page_length = cache(lambda: TEXT_LENGTH(tree))
    for element in tree.iterfind("body//*"):
        if _is_hidden(element, sheets) and not _is_page_wrapper(element, get_page_length):
            element.tag = "template"
    etree.strip_elements(tree, "template", with_tail=False)
    # Some sites put the whole page in <noscript>. Most put only a JavaScript notice or a tracker there.
    for element in tree.iter("noscript"):
        if TEXT_LENGTH(element) > MIN_CONTENT_LENGTH:
            element.tag = "div"
    etree.strip_elements(tree, "noscript", with_tail=False)


def _is_hidden(element: HtmlElement, sheets: styles.StyleSheetIndex) -> bool:
    get, attributes = element.get, element.keys()
    if "hidden" in attributes:
        return get("hidden") != "until-found" and not REACT_STREAMING_ID.fullmatch(get("id", ""))
    if "style" in attributes and (style := get("style")):
        if (hiding_mode := sheets.get_hiding_mode(style)) and hiding_mode.hides_element(element):
            return True
        if "display" in style:
            return False
    classes = get("class", "") if "class" in attributes else ""
    if not HIDING_CLASSES.isdisjoint(classes.split()) or sheets.is_element_hidden(element, classes, attributes):
        return not RESPONSIVE_DISPLAY_CLASS.search(classes)
    return element.tag == "dialog" and "open" not in attributes


def _is_page_wrapper(element: HtmlElement, get_page_length: Callable[[], float]) -> bool:
    """Some sites hide everything until their scripts have run."""
    if next(element.iterdescendants("h1", "main"), None) is None:
        return False
    return bool(TEXT_LENGTH(element) > max(0.8 * get_page_length(), MIN_CONTENT_LENGTH))
