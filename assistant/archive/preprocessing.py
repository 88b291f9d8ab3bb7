"""Conversion of a file to passage rows. This runs in a parser process."""

import re
from dataclasses import dataclass, replace
from uuid import UUID

from assistant.archive.index_terms import build_passage_keys
from assistant.archive.relevance import extract_title_terms
from websearch.errors import ReadFailed
from websearch.passages.chunking import Passage, split_passages
from websearch.passages.tokenization import strip_invisible_characters
from websearch.reading.file_content import MAX_DOCUMENT_CHARS, TOO_LONG_MESSAGE
from websearch.reading.page import Page
from websearch.reading.parse import parse_file

MAX_MERGED_PASSAGE_LENGTH = 600
MAX_SUBJECT_LENGTH = 200

_STANDALONE_HEADING = re.compile(r"#{1,6}\s+(.+)")  # a heading with no body, such as a document title


type PassageRow = tuple[int, int | None, str, str, str]  # position, page, heading, text, keys


@dataclass(frozen=True)
class PreparedDocument:
    file_type: str
    subject: str
    notice: str
    passage_rows: list[PassageRow]


def prepare_document(
    source: Page | tuple[str, str, bytes], *, title: str, namespace_id: UUID, document_id: UUID
) -> PreparedDocument:
    """`source` is an extracted page, or a file's name, content type and bytes. Raises ReadFailed."""
    page = source if isinstance(source, Page) else parse_file(*source)
    if len(page.text) > MAX_DOCUMENT_CHARS:
        raise ReadFailed(TOO_LONG_MESSAGE, "too_large")
    passages = _split_and_merge_passages(strip_invisible_characters(page.text))
    if not passages:
        raise ReadFailed("There is no text in this file.", "empty")
    subject = " ".join(strip_invisible_characters(page.title).split())[:MAX_SUBJECT_LENGTH]
    title_terms = extract_title_terms(title, subject)
    rows = []
    for passage in passages:
        keys = build_passage_keys(namespace_id, document_id, passage, title_terms)
        rows.append((passage.position, passage.page, passage.heading, passage.text, keys))
    return PreparedDocument(page.kind, subject, strip_invisible_characters(page.notice), rows)


def _split_and_merge_passages(text: str) -> list[Passage]:
    """Merge short adjacent passages: in letters, forms and notes, one fact spans several one-line paragraphs."""
    merged: list[Passage] = []
    for passage in split_passages(text):
        if (title := _STANDALONE_HEADING.fullmatch(passage.text)) and passage.heading.endswith(title[1]):
            parent_heading = passage.heading.removesuffix(title[1]).removesuffix(" › ")
            merged.append(replace(passage, text=title[1], heading=parent_heading, position=len(merged)))
            continue
        previous, end = merged[-1] if merged else None, passage.start + len(passage.text)
        if (
            previous
            and (previous.heading, previous.page) == (passage.heading, passage.page)
            and end - previous.start <= MAX_MERGED_PASSAGE_LENGTH
        ):
            merged[-1] = replace(previous, text=text[previous.start : end])
        else:
            merged.append(replace(passage, position=len(merged)))
    return merged
