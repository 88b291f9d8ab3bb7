"""web.allow_domains and web.block_domains, as they apply to a user's browser."""

from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlsplit

from lense.config.registry import Config
from websearch.errors import RequestRejectedError
from websearch.network import domains
from websearch.network.hosts import normalise_host
from websearch.options import ALLOW_DOMAINS, BLOCK_DOMAINS

_REASONS = {
    BLOCK_DOMAINS.key: "is on the list of blocked domains. An admin can change web.block_domains.",
    ALLOW_DOMAINS.key: "is not on the list of allowed domains. An admin can add it to web.allow_domains.",
}


@dataclass(frozen=True)
class DomainLists:
    allow: tuple[str, ...]
    block: tuple[str, ...]

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls(domains.parse_domains(config[ALLOW_DOMAINS]), domains.parse_domains(config[BLOCK_DOMAINS]))

    @property
    def is_empty(self) -> bool:
        return not (self.allow or self.block)

    def find_excluding_setting(self, host: str) -> str:
        """Return the key of the setting that excludes `host`, or an empty string."""
        if domains.is_host_in_domains(host, self.block):
            return BLOCK_DOMAINS.key
        return ALLOW_DOMAINS.key if self.allow and not domains.is_host_in_domains(host, self.allow) else ""

    def require_host(self, host: str, subject: str = "") -> None:
        """Raise RequestRejectedError if `host` is excluded. `subject` replaces a host that the model must not see."""
        if setting_key := self.find_excluding_setting(host):
            raise build_rejection_error(setting_key, subject or host)


def build_rejection_error(setting_key: str, subject: str) -> RequestRejectedError:
    return RequestRejectedError(f"{subject} {_REASONS[setting_key]}")


def parse_host(url: object) -> str:
    """Return the host of a tab's URL, or an empty string. Unlike parse_url, accept userinfo and any length."""
    try:
        # Browsers read a backslash as a slash.
        return normalise_host(urlsplit(url.replace("\\", "/")).hostname or "") if isinstance(url, str) else ""
    except ValueError:
        return ""


HIDDEN_TAB_TITLE = "(a site that is not allowed)"
_WITHHELD_MESSAGE = "The result was withheld, though the browser may have acted."


def filter_result(lists: DomainLists, tool: str, result: Any, expected_host: str) -> Any:
    """Return `result` without excluded tabs, or raise RequestRejectedError.

    `expected_host` applies if `result` has no URL.
    """
    if lists.is_empty or not result:
        return result
    if tool == "tabs":
        tabs = result.get("tabs") if isinstance(result, dict) else result
        if isinstance(tabs, list):
            filtered_tabs = [_filter_tab(lists, tab) for tab in tabs]
            return {"tabs": filtered_tabs} if isinstance(result, dict) else filtered_tabs
    url = result.get("url") if isinstance(result, dict) else None
    if not (host := parse_host(url) if url else expected_host):
        raise RequestRejectedError(
            f"{_WITHHELD_MESSAGE} It has no valid url to check against web.allow_domains and web.block_domains."
        )
    lists.require_host(host, f"{_WITHHELD_MESSAGE} Its site")
    return result


def _filter_tab(lists: DomainLists, tab: Any) -> Any:
    fields = tab if isinstance(tab, dict) else {}
    if (host := parse_host(fields.get("url"))) and not lists.find_excluding_setting(host):
        return tab
    visible_fields = {name: fields[name] for name in ("id", "active") if isinstance(fields.get(name), int)}
    return visible_fields | {"title": HIDDEN_TAB_TITLE}
