"""Formats a browser result of any JSON shape for a model. All of its text is untrusted and private."""

import json
import re
from collections.abc import Sequence
from typing import Any

from assistant.browser.actions import get_url_host
from assistant.conversations.models import Source, Step, sanitize_text
from assistant.tools.base import ToolResult
from assistant.tools.browser_arguments import format_url_with_fragment
from assistant.tools.results import format_single_line, quote_lines
from websearch.network.urls import parse_url
from websearch.passages.chunking import join_passages, split_passages
from websearch.passages.ranking import select_passages
from websearch.passages.tokenization import strip_invisible_characters

MAX_LINE_LENGTH = 300
MAX_NOTE_LENGTH = 12_000
TRUNCATION_NOTE = "Part is left out. browser_read with `find` brings other parts."
_SITE_LINE = re.compile(r"^In the browser, on (\S+):$", re.MULTILINE)


def sanitize_value(value: Any) -> str:
    return strip_invisible_characters(
        sanitize_text(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    )


def _format_entry(entry: Any) -> str:
    """Format an element as `e12 link “Inbox”`, and a tab as `id: 3, title: …`."""
    if not isinstance(entry, dict):
        return format_single_line(sanitize_value(entry), MAX_LINE_LENGTH)
    fields = {name: value for name, value in entry.items() if value is not False and value not in (None, "")}
    prefix = ""
    if "ref" in fields:
        prefix = f"{fields.pop('ref')} {fields.pop('role', '')} “{fields.pop('label', '')}” "
    details = ", ".join(name if value is True else f"{name}: {sanitize_value(value)}" for name, value in fields.items())
    return format_single_line(sanitize_value(prefix + details), MAX_LINE_LENGTH)


def _format_note(result: dict[str, Any], max_length: int) -> str:
    lines = []
    for name, value in sorted(result.items(), key=lambda item: isinstance(item[1], list)):
        if isinstance(value, list):
            lines += [f"{sanitize_value(name)}:", *map(_format_entry, value[:1000])] if value else []
        elif value not in (None, ""):
            lines.append(f"{sanitize_value(name)}: {sanitize_value(value)}")
    text, host = quote_lines("\n".join(lines)), get_url_host(result.get("url"))
    parts = [f"In the browser, on {host}:" if host else "In the browser:", text[:max_length] or "> Nothing."]
    return "\n".join(parts + [TRUNCATION_NOTE] * (len(text) > max_length))


def build_browser_tool_result(
    result: Any, *, character_budget: int, max_text_length: int, ranking_query: str
) -> ToolResult:
    """A result's `text` becomes a source, so that it can be cited."""
    fields = dict(result) if isinstance(result, dict) else {"result": result}
    text = sanitize_value(fields.pop("text", None) or "").replace("\f", "\n")
    note = _format_note(fields, min(MAX_NOTE_LENGTH, character_budget // 2 if text else character_budget))
    if not text.strip():
        return ToolResult(note, untrusted=True, private=True)
    budget = min(max_text_length, max(character_budget - len(note), character_budget // 2))
    if len(text) > budget:
        text = join_passages(select_passages(ranking_query, [split_passages(text)], budget)[0])
        note = note if note.endswith(TRUNCATION_NOTE) else f"{note}\n{TRUNCATION_NOTE}"
    parsed_url = parse_url(fields["url"]) if get_url_host(fields.get("url")) else None
    site = parsed_url.site if parsed_url else "your browser"
    source = Source(
        kind=Source.Kind.BROWSER,
        title=format_single_line(sanitize_value(fields.get("title") or site)),
        url=format_url_with_fragment(parsed_url) if parsed_url else "",
        site=site,
        passage=text,
    )
    return ToolResult(note, [source], untrusted=True, private=True)


def find_element_host(steps: Sequence[Step], ref: str) -> str:
    """Return the host of the page that last listed `ref` in `steps`, or an empty string."""
    for step in reversed(steps):
        if step.tool.startswith("browser_") and f"\n> {ref} " in step.note and (match := _SITE_LINE.search(step.note)):
            return match[1]
    return ""
