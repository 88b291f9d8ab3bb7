"""Quote mode: an answer built from the best passages, with no model."""

import re
from itertools import zip_longest

from assistant.answers.context import AnswerContext
from assistant.answers.queries import build_local_query, remove_urls
from assistant.conversations.models import Source, Step, WebMode
from websearch.passages.chunking import OMISSION_MARKER, Passage, split_chunk_spans, split_passages
from websearch.passages.ranking import WEAK_MATCH_THRESHOLD, rank_passages
from websearch.reading.tables import split_cells

MAX_QUOTE_COUNT = 4
MAX_QUOTES_PER_SOURCE = 2
MAX_QUOTE_LENGTH = 600
MIN_LEADING_PASSAGE_LENGTH = 100
MIN_RELATIVE_SCORE = 0.5  # of the best match's score

_TABLE = re.compile(r"\|.*\n\|[ :|-]+(?:\n\|.*)+")
_INSERTED_MARKER_LINES = re.compile(rf"^(?:{re.escape(OMISSION_MARKER)}|\(page \d+\))$", re.MULTILINE)


def escape_inline_markdown(text: str) -> str:
    """Return Markdown that renders `text` literally, on one line."""
    return re.sub(r"([\\`*\[<])", r"\\\1", " ".join(text.split())).replace("【", "(").replace("】", ")")


def _format_quote(text: str, source_number: int) -> str:
    if not _TABLE.fullmatch(text):
        return f"> {escape_inline_markdown(text)} [{source_number}]"
    rows = [
        "> | " + " | ".join(escape_inline_markdown(cell).replace("|", "\\|") for cell in split_cells(row))
        for row in text.splitlines()
    ]
    return " |\n".join(rows) + f" [{source_number}] |"


def _select_best_excerpt(query: str, passage: Passage) -> str:
    parts = [
        Passage(passage.text[start:end], position=start)
        for start, end in split_chunk_spans(passage.text, MAX_QUOTE_LENGTH)
    ]
    matches = rank_passages(query, [parts]) if len(parts) > 1 else []
    return (matches[0].passage if matches else parts[0]).text


def _select_quote_passages(query: str, sources: list[Source]) -> tuple[list[tuple[Source, Passage]], str]:
    """Return the passages to quote, and a heading that says how well they match `query`."""
    pages = [split_passages(_INSERTED_MARKER_LINES.sub("", source.passage)) for source in sources]
    matches = rank_passages(query, pages)
    selected: list[tuple[Source, Passage]] = []
    for match in matches:
        source = sources[match.page_index]
        quote_count = sum(quoted_source is source for quoted_source, _ in selected)
        if match.score >= MIN_RELATIVE_SCORE * matches[0].score and quote_count < MAX_QUOTES_PER_SOURCE:
            selected.append((source, match.passage))
    if not selected:
        return _get_leading_passages(sources, pages), "Nothing matched closely. These quotes open the sources:"
    if matches[0].score < WEAK_MATCH_THRESHOLD:
        return selected, "Nothing matched closely. These quotes come nearest:"
    return selected, "These quotes match your question best:"


def _get_leading_passages(sources: list[Source], pages: list[list[Passage]]) -> list[tuple[Source, Passage]]:
    """Interleave the first passages of `sources`, skipping short ones such as datelines and bylines."""
    quotes_by_source = []
    for source, page in zip(sources, pages, strict=True):
        long_passages = [passage for passage in page if len(passage.text) >= MIN_LEADING_PASSAGE_LENGTH]
        quotes_by_source.append([(source, passage) for passage in long_passages or page])
    return [quote for quotes in zip_longest(*quotes_by_source) for quote in quotes if quote]


def _explain_empty_result(context: AnswerContext) -> str:
    if errors := [step.note for step in context.steps if step.status in (Step.Status.FAILED, Step.Status.REFUSED)]:
        return " ".join(map(escape_inline_markdown, errors))
    if any(step.status == Step.Status.DECLINED for step in context.steps):
        return "The search was declined, so nothing was sent."
    if context.steps:
        return f"{escape_inline_markdown(context.steps[-1].note)} Try other words."
    if context.question.attachments:
        return "The attached files are no longer available."
    if not context.gateway.can_search:
        return "Nothing in your documents matches, and web search is off. An admin can turn it on in Settings."
    if context.message.web == WebMode.NEVER:
        return "Nothing in your documents matches, and Web is set to Never."
    return "Ask a short question, and Lense will look it up and quote what it finds."


def build_extractive_answer(context: AnswerContext, *, model_failure: str) -> str:
    prefix = f"The model did not answer. {escape_inline_markdown(model_failure)}\n\n" if model_failure else ""
    query = remove_urls(build_local_query(context.history, context.question))
    selected, heading = _select_quote_passages(query, context.current_sources)
    if not selected:
        return f"{prefix}There is nothing to quote. {_explain_empty_result(context)}"
    quotes = [
        _format_quote(_select_best_excerpt(query, passage), source.n) for source, passage in selected[:MAX_QUOTE_COUNT]
    ]
    return "\n\n".join([prefix + heading, *quotes])
