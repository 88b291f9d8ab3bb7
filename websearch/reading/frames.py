"""Selection of the content frame of a frameset."""

import re
from collections.abc import Iterator

from lxml.html import HtmlElement

VIEWPORT_PIXELS = 1000  # the assumed width and height
FRAME_SIZE = re.compile(r"\s*(\d{0,6})[\d.]*\s*([%*]?)")


def find_largest_frame_url(tree: HtmlElement) -> str:
    """Return the unresolved URL of the frame with the largest area, or an empty string."""
    frameset = next(tree.iter("frameset"), None)
    frames = () if frameset is None else _iterate_frame_areas(frameset, 1)
    return max(frames, key=lambda frame: frame[1], default=("", 0))[0]


def _iterate_frame_areas(frameset: HtmlElement, area: float) -> Iterator[tuple[str, float]]:
    rows, columns = _parse_size_fractions(frameset.get("rows", "*")), _parse_size_fractions(frameset.get("cols", "*"))
    cell_areas = (area * row * column for row in rows for column in columns)
    for child, cell_area in zip(frameset.iterchildren("frame", "frameset"), cell_areas, strict=False):
        if child.tag == "frameset":
            yield from _iterate_frame_areas(child, cell_area)
        elif source := child.get("src"):
            yield source, cell_area


def _parse_size_fractions(sizes: str) -> list[float]:
    """Convert `sizes`, such as "150, 20%, *", to fractions. The * entries divide the remainder."""
    parts = [(int(match[1] or 1), match[2]) for match in map(FRAME_SIZE.match, sizes.split(",")) if match]
    remainder = max(1 - sum(number / (100 if unit else VIEWPORT_PIXELS) for number, unit in parts if unit != "*"), 0)
    star_count = sum(number for number, unit in parts if unit == "*") or 1
    unit_fractions = {"": 1 / VIEWPORT_PIXELS, "%": 1 / 100, "*": remainder / star_count}
    return [number * unit_fractions[unit] for number, unit in parts]
