"""The hosts that a session's results showed for its elements and its active tab.

They let the server reject an action that names no URL before sending it to any panel client.
"""

from typing import Any
from uuid import UUID

from django.core.cache import cache

from assistant.browser.domain_lists import parse_host
from assistant.browser.sessions import IDLE_SESSION_TTL
from lense.llm.messages import Json

ACTIVE_TAB = "active tab"
MAX_ENTRY_COUNT = 2000
MAX_REF_LENGTH = 10


def _get_cache_key(session_id: UUID) -> str:
    return f"browser-hosts:{session_id.hex}"


def get_known_host(session_id: UUID, target: str) -> str:
    """`target` is an element's ref or ACTIVE_TAB. Return an empty string if its host is unknown."""
    return str(cache.get(_get_cache_key(session_id), {}).get(target, ""))


def store_hosts(session_id: UUID, tool: str, arguments: Json, result: Any) -> None:
    if not (new_hosts := _extract_hosts(tool, arguments, result)):
        return
    key = _get_cache_key(session_id)
    older_entries = [entry for entry in cache.get(key, {}).items() if entry[0] not in new_hosts]
    cache.set(key, dict([*older_entries, *new_hosts.items()][-MAX_ENTRY_COUNT:]), IDLE_SESSION_TTL.total_seconds())


def _extract_hosts(tool: str, arguments: Json, result: Any) -> dict[str, str]:
    if tool == "tabs":
        active_tab = next((tab for tab in _list_objects(result, "tabs") if tab.get("active")), None)
        return {ACTIVE_TAB: parse_host(active_tab.get("url"))} if active_tab else {}
    if tool == "import" or not isinstance(result, dict) or not (host := parse_host(result.get("url"))):
        return {}
    refs = (element.get("ref") for element in _list_objects(result, "elements"))
    hosts = {ref: host for ref in refs if isinstance(ref, str) and len(ref) <= MAX_REF_LENGTH}
    return hosts if tool == "read" and "tab" in arguments else hosts | {ACTIVE_TAB: host}


def _list_objects(result: Any, field: str) -> list[Json]:
    items = result.get(field) if isinstance(result, dict) else result
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
