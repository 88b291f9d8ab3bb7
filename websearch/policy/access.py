"""Feature switches and authorization for web access."""

from lense.config.registry import Config, Setting
from lense.core.caller import Caller
from websearch.errors import RequestRejectedError
from websearch.options import GROUPS, RENDER, VISION, WEB_ENABLED, WEB_READ, WEB_SEARCH

_FEATURE_LABELS = {
    WEB_ENABLED: "Web access",
    WEB_SEARCH: "Searching the web",
    WEB_READ: "Reading pages",
    RENDER: "Opening pages in Chromium",
    VISION: "Transcribing with a vision model",
}


def require_features_enabled(config: Config, *settings: Setting[bool]) -> None:
    for setting in (WEB_ENABLED, *settings):
        if not config[setting]:
            fix = f"An admin can turn on {setting.key} under Settings › Web search."
            raise RequestRejectedError(f"{_FEATURE_LABELS[setting]} is switched off. {fix}")


def get_group_names(caller: Caller, config: Config) -> frozenset[str]:
    """Query the database only if web.groups applies to `caller`."""
    if caller.is_admin or not config[GROUPS]:
        return frozenset()
    return frozenset(name.casefold() for name in caller.authenticated_user.groups.values_list("name", flat=True))


def require_access(caller: Caller, config: Config, groups: frozenset[str]) -> None:
    if "web" not in caller.scopes:
        raise RequestRejectedError(
            "This token lacks the “web” scope. Make one that has it under Settings › API tokens."
        )
    if config[GROUPS] and not caller.is_admin and groups.isdisjoint(name.casefold() for name in config[GROUPS]):
        raise RequestRejectedError(
            "None of your groups may use the web. An admin can add you to one of those in web.groups."
        )
