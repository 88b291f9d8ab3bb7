"""Repairing server-sent events before a vendor's SDK parses them.

The SDKs fail the whole response on a character that is split across events, or on a token count of the wrong type.
"""

import json
from collections import defaultdict
from typing import Any

from lense.llm.characters import CharacterJoiner, join_characters
from lense.llm.token_counts import parse_token_count

_FRAGMENT_FIELDS = frozenset({"delta", "text", "thinking", "partial_json"})


class EventRepairer:
    def __init__(self) -> None:
        self.has_invalid_usage = False
        self._joiners: defaultdict[str, CharacterJoiner] = defaultdict(CharacterJoiner)

    def repair_line(self, line: bytes) -> bytes:
        if not line.startswith(b"data:"):
            return line
        try:
            event = self._join_strings(json.loads(line.removeprefix(b"data:").decode(errors="surrogateescape")))
        except ValueError, RecursionError:  # [DONE], or an error for the SDK to report
            return line
        if isinstance(event, dict):
            self._repair_usage(event, "usageMetadata")
            for parent in (event, event.get("message"), event.get("response")):
                self._repair_usage(parent, "usage")
        return b"data: " + json.dumps(event).encode()

    def _join_strings(self, value: Any, field: str = "") -> Any:
        if isinstance(value, str):
            return self._joiners[field].feed_text(value) if field in _FRAGMENT_FIELDS else join_characters(value)
        if isinstance(value, dict):
            return {name: self._join_strings(item, name) for name, item in value.items()}
        return [self._join_strings(item) for item in value] if isinstance(value, list) else value

    def _repair_usage(self, parent: Any, field: str) -> None:
        if not isinstance(parent, dict) or parent.get(field) is None:
            return
        if not (isinstance(parent[field], dict) and _has_valid_counts(parent[field])):
            self.has_invalid_usage = True
            parent[field] = {"input_tokens": 0, "output_tokens": 0} if field == "usage" else {}


def _has_valid_counts(value: Any, field: str = "") -> bool:
    if field.lower().endswith(("_tokens", "tokencount")):
        return value is None or parse_token_count(value) is not None
    if isinstance(value, dict):
        return all(_has_valid_counts(item, name) for name, item in value.items())
    return not isinstance(value, list) or all(map(_has_valid_counts, value))
