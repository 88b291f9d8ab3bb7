"""The navigation of the settings area: the registered sections, and the pages that apps add beside them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from django.urls import reverse

from lense.config.registry import SECTIONS

if TYPE_CHECKING:
    from django.contrib.auth.models import User


@dataclass(frozen=True)
class _NavigationLink:
    heading: str
    label: str
    url_name: str
    is_visible_to: Callable[[User], bool]
    order: int
    arguments: tuple[str, ...] = ()


_links: list[_NavigationLink] = []


def is_admin(user: User) -> bool:
    return user.is_superuser


def register_link(
    heading: str, label: str, url_name: str, is_visible_to: Callable[[User], bool] = lambda user: True, order: int = 95
) -> None:
    """Links and settings sections are sorted together by `order`. A heading is positioned by its first link."""
    _links.append(_NavigationLink(heading, label, url_name, is_visible_to, order))


def get_links_by_heading(user: User) -> dict[str, list[tuple[str, str]]]:
    """Return the (label, URL) pairs that are visible to `user`, grouped by heading."""
    section_links = [
        _NavigationLink(section.heading, section.title, "settings", is_admin, section.order, (section.slug,))
        for section in SECTIONS.values()
    ]
    links_by_heading: dict[str, list[tuple[str, str]]] = {}
    for link in sorted([*section_links, *_links], key=lambda link: link.order):
        if link.is_visible_to(user):
            url = reverse(link.url_name, args=link.arguments)
            links_by_heading.setdefault(link.heading, []).append((link.label, url))
    return links_by_heading
