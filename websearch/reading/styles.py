"""Detection of elements hidden by inline styles or <style> sheets. External style sheets are not fetched."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cache
from itertools import islice

from lxml.html import HtmlElement

_DECLARATION_END = r"\s*(?:[;!]|$)"
_ZERO_VALUE = rf"\s*:\s*0(?:\.0+)?[a-z%]*{_DECLARATION_END}"
_HIDDEN_STYLE = re.compile(
    r"""[;\s](?:
        display\s*:\s*none | visibility\s*:\s*(?:hidden|collapse)
      | (?:left|top|text-indent)\s*:\s*-(?:\d{4,}|999) | clip\s*:\s*rect\((?:[01](?:px)?[,\s]*){4}\)
    )""",
    re.X,
)
_INVISIBLE_TEXT_STYLE = re.compile(rf"[;\s](?:(?:font-size|opacity){_ZERO_VALUE}|color\s*:\s*transparent)")
_ZERO_SIZE_STYLE = re.compile(rf"[;\s](?:max-)?(?:height|width){_ZERO_VALUE}")
_OVERFLOW_HIDDEN_STYLE = re.compile(r"overflow\s*:\s*hidden")
_TEXT_COLOR, _BACKGROUND_COLOR = (
    re.compile(rf"[;\s]{name}\s*:\s*(#\w+|white|black){_DECLARATION_END}") for name in ("color", "background[\\w-]*")
)
_TEXT_EFFECT_PROPERTY = re.compile(r"animation|transition|background-clip|text-stroke")
_VISIBILITY_DECLARATION = re.compile(
    r"display|visibility|opacity|font-size: ?0[^.]|: ?-\d{3}|clip:|overflow|color: ?tr"
)
_UNCONDITIONAL_AT_RULE = re.compile(r"\s*@(?:layer\b.*|media\s+(?:only\s+)?(?:screen|all)\s*)", re.S)
_CLASS_OR_ID = re.compile(r"[.#][\w-]+")
_ATTRIBUTE = re.compile(r"""\[([\w-]+)(?:=["']?([\w-]*)["']?)?\]""")
_COMPOUND = re.compile(rf"([a-z][\w-]*)?((?:{_CLASS_OR_ID.pattern}|{_ATTRIBUTE.pattern})*)")
MAX_COMPOUND_SELECTOR_COUNT = 4  # in a selector
MAX_SELECTORS_PER_KEY = 50  # each one is tested on every element with that key
MAX_ANCESTOR_COUNT = 30


class HidingMode(Enum):
    ALL = "all"
    OWN_TEXT = "own text"  # such styles are also used to start animations and to remove gaps between boxes

    def hides_element(self, element: HtmlElement) -> bool:
        return self is HidingMode.ALL or bool((element.text or "").strip())


def get_hiding_mode(declarations: str) -> HidingMode | None:
    style = f";{declarations.lower()}"  # so that every property follows a separator
    if _HIDDEN_STYLE.search(style):
        return HidingMode.ALL
    if _INVISIBLE_TEXT_STYLE.search(style) or (
        "overflow" in style and _ZERO_SIZE_STYLE.search(style) and _OVERFLOW_HIDDEN_STYLE.search(style)
    ):
        return None if _TEXT_EFFECT_PROPERTY.search(style) else HidingMode.OWN_TEXT
    if "background" in style and (color := _TEXT_COLOR.search(style)) and (fill := _BACKGROUND_COLOR.search(style)):
        return HidingMode.OWN_TEXT if color[1] == fill[1] else None
    return None


@dataclass(frozen=True)
class _CompoundSelector:
    """One part of a selector, such as `p.note[lang=en]`."""

    tag: str | None
    names: tuple[str, ...]
    attributes: tuple[tuple[str, str], ...]
    is_parent: bool  # of the next compound selector: the > combinator

    def matches_element(self, element: HtmlElement) -> bool:
        return (
            self.tag in (None, element.tag)
            and all(name in _get_id_and_class_selectors(element) for name in self.names)
            and all(element.get(name) == value if value else name in element.attrib for name, value in self.attributes)
        )


_HidingRule = tuple[list[_CompoundSelector], HidingMode]


def _get_id_and_class_selectors(element: HtmlElement) -> list[str]:
    return [f"#{element.get('id')}", *(f".{name}" for name in element.get("class", "").split())]


def _parse_selector(selector: str) -> list[_CompoundSelector]:
    """Return an empty list if `selector` depends on state or position."""
    parts = re.findall(r"([^\s>]+)\s*(>?)", selector)
    compounds = []
    for text, combinator in parts:
        if len(parts) > MAX_COMPOUND_SELECTOR_COUNT or not (compound := _COMPOUND.fullmatch(text)):
            return []
        names, attributes = tuple(_CLASS_OR_ID.findall(text)), tuple(_ATTRIBUTE.findall(text))
        compounds.append(_CompoundSelector(compound[1], names, attributes, bool(combinator)))
    return compounds


def _matches_selector(compounds: list[_CompoundSelector], element: HtmlElement) -> bool:
    if not compounds[-1].matches_element(element):
        return False
    ancestors = islice(element.iterancestors(), MAX_ANCESTOR_COUNT)
    return all(
        any(map(compound.matches_element, islice(ancestors, 1 if compound.is_parent else None)))
        for compound in compounds[-2::-1]
    )


def _iterate_css_rules(sheets: Iterable[HtmlElement]) -> Iterator[tuple[str, str, bool]]:
    """Yield each rule's selectors and declarations, and whether it applies unconditionally."""
    affects_visibility = cache(lambda declarations: _VISIBILITY_DECLARATION.search(f"{declarations.lower()};"))
    for sheet in sheets:
        if sheet.get("media", "all") not in ("all", "screen"):
            continue
        conditions = [False]  # for each open block, whether it or one around it is conditional
        for rule in re.sub(r"/\*.*?(?:\*/|\Z)", "", sheet.text or "", flags=re.S).split("}"):
            *preludes, declarations = rule.split("{")
            if not preludes:
                conditions = conditions[:-1] or [False]
                continue
            for prelude in preludes[:-1]:
                conditions.append(conditions[-1] or not _UNCONDITIONAL_AT_RULE.fullmatch(prelude.rpartition(";")[2]))
            if affects_visibility(declarations):
                yield preludes[-1].rpartition(";")[2], declarations, not conditions[-1]


class StyleSheetIndex:
    """An index of the hiding rules that no other rule of the page overrides."""

    def __init__(self, sheets: Iterable[HtmlElement]) -> None:
        hidden: dict[str, HidingMode] = {}
        shown: dict[HidingMode, set[str]] = {mode: set() for mode in HidingMode}
        self.get_hiding_mode = cache(get_hiding_mode)  # a page repeats its styles
        for selectors, declarations, is_unconditional in _iterate_css_rules(sheets):
            if mode := self.get_hiding_mode(declarations):
                hidden.update(
                    (selector, mode) for selector in selectors.split(",") if is_unconditional and ":" not in selector
                )
            else:
                is_shown = "display" in declarations or "visibility" in declarations
                shown[HidingMode.ALL if is_shown else HidingMode.OWN_TEXT].update(_CLASS_OR_ID.findall(selectors))
        shown[HidingMode.OWN_TEXT] |= shown[HidingMode.ALL]
        self._rules_by_key: dict[str, list[_HidingRule]] = defaultdict(list)
        self._attributes: set[str] = set()
        for selector, mode in hidden.items():
            if not (compounds := _parse_selector(selector)):
                continue
            subject = compounds[-1]
            names = subject.names or _CLASS_OR_ID.findall(selector)
            if subject.attributes and not subject.names:
                key = subject.attributes[0][0]
                if "cloak" in key:  # frameworks remove this attribute on start-up
                    continue
                self._attributes.add(key)
            else:
                key = subject.names[-1] if subject.names else subject.tag or ""
            if (
                (names or subject.attributes)
                and shown[mode].isdisjoint(names)
                and len(self._rules_by_key[key]) < MAX_SELECTORS_PER_KEY
            ):
                self._rules_by_key[key].append((compounds, mode))
        self._rules_by_tag_and_classes: dict[tuple[object, str], list[_HidingRule]] = {}

    def is_element_hidden(self, element: HtmlElement, classes: str, attributes: list[str]) -> bool:
        if not self._rules_by_key:
            return False
        cache_key = element.tag, classes
        if (rules := self._rules_by_tag_and_classes.get(cache_key)) is None:
            keys = self._rules_by_key.keys() & {str(element.tag), *(f".{name}" for name in classes.split())}
            rules = self._rules_by_tag_and_classes[cache_key] = [
                rule for key in keys for rule in self._rules_by_key[key]
            ]
        if "id" in attributes:
            rules = rules + self._rules_by_key.get(f"#{element.get('id')}", [])
        for name in self._attributes.intersection(attributes):
            rules = rules + self._rules_by_key[name]
        return bool(rules) and any(
            mode.hides_element(element) and _matches_selector(compounds, element) for compounds, mode in rules
        )
