"""What the user edited in a form. `was:NAME` holds the value that field NAME was rendered with.

Applying only the edits keeps a stale page from undoing changes that were saved after it was rendered.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any


def get_edited_value(posted: Mapping[str, Any], name: str) -> str | None:
    """Return the value posted for `name`, or None if it was not edited. An unchecked checkbox gives ""."""
    original = posted.get(f"was:{name}")
    value = posted.get(name, None if original is None else "")
    return None if value == original else str(value)


def merge_lists[T](
    *, original: Sequence[T], edited: Sequence[T], stored: Sequence[T], key: Callable[[T], Hashable] = lambda item: item
) -> list[T]:
    """Three-way merge: `edited`, with the additions and removals that turned `original` into `stored`."""
    original_keys, edited_keys, stored_keys = (set(map(key, items)) for items in (original, edited, stored))
    removed_keys, added_keys = original_keys - stored_keys, stored_keys - original_keys - edited_keys
    return [
        *(item for item in edited if key(item) not in removed_keys),
        *(item for item in stored if key(item) in added_keys),
    ]
