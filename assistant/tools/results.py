"""Formats tool results for a model. Each line of untrusted text is quoted, so none can be mistaken for Lense's."""

from collections.abc import Iterable, Sequence

from assistant.conversations.citation_markers import escape_citation_markers
from assistant.conversations.models import Source

MAX_TITLE_LENGTH = 200


def _neutralize_markers(text: str) -> str:
    """Escape footnote numbers, which resemble citation markers, and `<|…|>`, a chat template's role token."""
    return escape_citation_markers(text).replace("<|", "< |")


def format_single_line(text: str, max_length: int = MAX_TITLE_LENGTH) -> str:
    return _neutralize_markers(" ".join(text[: 4 * max_length].split())[:max_length])


def quote_lines(text: str) -> str:
    return "\n".join(f"> {line}" for line in _neutralize_markers(text).splitlines() if line.strip())


def _format_source(source: Source, passage: str) -> str:
    details = source.get_depth_display()
    if source.published:
        details += f", dated {format_single_line(source.published)}"
    location = source.url if source.url.startswith("http") else format_single_line(source.site)
    return f"[{source.n}] {format_single_line(source.title)}\n{location} ({details})\n{quote_lines(passage)}".rstrip()


def format_result(note: str, sources: Iterable[tuple[Source, str]], links: Sequence[Sequence[str]] = ()) -> str:
    """`sources` pairs each numbered source with the part of its passage that fits the prompt."""
    parts = [note, *(_format_source(source, passage) for source, passage in sources)]
    if links:
        link_lines = [f"> {format_single_line(text, 80)} {url}" for text, url in links]
        parts.append("\n".join(["Links on the page:", *link_lines]))
    return "\n\n".join(filter(None, parts))
