"""Recent searches and pages. Each entry belongs to one partition: a conversation, or one user's API calls.

Entries stay in this process's memory, so no page text is stored in Redis.
"""

import threading
import time
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

MAX_CACHE_CHARS = 8_000_000
_ENTRY_OVERHEAD_CHARS = 2000  # added to the size of each entry


@dataclass(frozen=True)
class _CacheEntry:
    value: Any
    size: int
    expires_at: float


class PartitionedCache:
    """Evicts the oldest entries when the total size exceeds `max_chars`."""

    def __init__(self, max_chars: int = MAX_CACHE_CHARS) -> None:
        self._max_chars = max_chars
        self._entries: dict[tuple[str, Hashable], _CacheEntry] = {}
        self._size = 0
        self._lock = threading.Lock()

    def get_value(self, partition: str, key: Hashable) -> Any:
        entry = self._entries.get((partition, key))
        return entry.value if entry and entry.expires_at > time.monotonic() else None

    def set_value(self, partition: str, key: Hashable, value: Any, *, char_count: int, ttl_seconds: float) -> None:
        now = time.monotonic()
        with self._lock:
            self._remove_entry((partition, key))
            if ttl_seconds > 0:
                self._entries[partition, key] = _CacheEntry(
                    value, char_count + _ENTRY_OVERHEAD_CHARS, now + ttl_seconds
                )
                self._size += char_count + _ENTRY_OVERHEAD_CHARS
            while self._entries:
                oldest_key = next(iter(self._entries))
                if self._size <= self._max_chars and self._entries[oldest_key].expires_at > now:
                    break
                self._remove_entry(oldest_key)

    def invalidate_entries(self, partition: str | None = None) -> None:
        """Remove the entries of `partition`, or all entries if it is None."""
        with self._lock:
            for entry_key in [entry_key for entry_key in self._entries if partition in (None, entry_key[0])]:
                self._remove_entry(entry_key)

    def _remove_entry(self, entry_key: tuple[str, Hashable]) -> None:
        if entry := self._entries.pop(entry_key, None):
            self._size -= entry.size


web_cache = PartitionedCache()
