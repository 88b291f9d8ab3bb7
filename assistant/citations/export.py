"""Exports answers and conversations as plain text and Markdown. Every format includes each source's URL."""

from collections.abc import Iterator, Sequence

from assistant.citations.links import LinkAllowlist, build_source_href
from assistant.citations.markdown_sanitizer import MarkdownSanitizer, escape_markdown, format_code_block
from assistant.citations.render import FAILED_VERDICTS, format_verdict, get_supporting_span
from assistant.conversations.citation_markers import CitationMarker
from assistant.conversations.models import Conversation, Message, Source
from assistant.conversations.selectors import MessageDetail

QUOTE_MODE_NOTICE = "Quoted from the sources; no model wrote this."


def _get_source_url(source: Source, origin: str) -> str:
    href = build_source_href(source)
    return origin + href if href.startswith("/") else href


def _get_verdict_warnings(message: Message) -> dict[int, str]:
    """Return the failed verdicts, keyed by the offset of each sentence's last citation marker."""
    return {
        claim["marks"][-1]: format_verdict(claim) for claim in message.claims if claim["verdict"] in FAILED_VERDICTS
    }


def format_source_list(detail: MessageDetail, *, origin: str = "") -> str:
    """Return "" if there are no sources. `origin` is prefixed to the path of a document on this server."""

    def format_source_line(source: Source) -> str:
        url = _get_source_url(source, origin)
        return f"[{source.n}] {escape_markdown(source.title)} – {url}" if url else f"[{source.n}] (removed)"

    groups = (("Sources:", detail.cited_sources), ("Also looked at:", detail.uncited_sources))
    return "\n\n".join(
        "\n".join([heading, *map(format_source_line, sources)]) for heading, sources in groups if sources
    )


def _format_body(detail: MessageDetail, links: LinkAllowlist, marker_template: str) -> str:
    warnings = _get_verdict_warnings(detail.message)

    def format_marker(marker: CitationMarker) -> str:
        text = "".join(
            marker_template.format(number) if number in detail.sources else f"[{number}: no such source]"
            for number in marker.source_numbers
        )
        return f"{text} ({escape_markdown(warnings[marker.start])})" if marker.start in warnings else text

    return MarkdownSanitizer(links, format_marker).sanitize_markdown(detail.message.text)


def format_plain_text(detail: MessageDetail, *, origin: str = "") -> str:
    """Format the answer with `[n]` markers, then its sources, as text that is safe as Markdown. Makes no query."""
    body = _format_body(detail, LinkAllowlist(source.url for source in detail.sources.values()), "[{}]")
    parts = [body, escape_markdown(detail.message.notice), format_source_list(detail, origin=origin)]
    return "\n\n".join(filter(None, parts))


def _format_footnote(source: Source, quotes: Sequence[str], origin: str) -> str:
    if not (url := _get_source_url(source, origin)):
        return f"[^{source.n}]: This source has been removed."
    read_date = f"{source.read_at.day} {source.read_at:%B %Y}"
    title, depth = escape_markdown(source.title), source.get_depth_display()
    reference = f"[^{source.n}]: {title}, <{url}> ({depth}, {read_date})."
    return " ".join([reference, *(f"“{escape_markdown(quote)}”" for quote in quotes)])


def _format_message(detail: MessageDetail, links: LinkAllowlist, origin: str) -> Iterator[str]:
    message = detail.message
    if message.role == Message.Role.USER:
        yield "## Question"
        yield format_code_block(message.text) if "\n" in message.text else f"> {escape_markdown(message.text)}"
        yield from (f"Attached: {escape_markdown(attachment['title'])}" for attachment in message.attachments)
        return
    yield "## Answer" + ("" if message.status == Message.Status.DONE else f" ({message.status})")
    yield QUOTE_MODE_NOTICE * message.quoted
    yield _format_body(detail, links, "[^{}]")
    yield escape_markdown(message.notice)
    if uncited := [source for source in detail.uncited_sources if build_source_href(source)]:
        yield "Also looked at:"
        yield "\n".join(f"- <{_get_source_url(source, origin)}> {escape_markdown(source.title)}" for source in uncited)


def export_markdown(conversation: Conversation, branch: Sequence[MessageDetail], *, origin: str = "") -> str:
    links = LinkAllowlist.load_for_conversation(conversation.id)
    parts = [
        f"# {escape_markdown(conversation.title)}",
        *(part for detail in branch for part in _format_message(detail, links, origin)),
    ]
    cited: dict[int, tuple[Source, dict[str, None]]] = {}
    for detail in branch:
        for source in detail.cited_sources:
            quotes = (source.passage[slice(*get_supporting_span(claim, source))] for claim in detail.message.claims)
            cited.setdefault(source.n, (source, {}))[1].update(dict.fromkeys(filter(None, quotes)))
    parts += [_format_footnote(cited[number][0], list(cited[number][1]), origin) for number in sorted(cited)]
    return "\n\n".join(filter(None, parts)) + "\n"
