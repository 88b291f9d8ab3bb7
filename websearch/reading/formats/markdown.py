"""Markdown. It is kept as written, except that the long tables of an upload become records."""

import re

from websearch.reading.file_content import FileContent
from websearch.reading.page import Page
from websearch.reading.tables import convert_long_tables_to_records

MARKDOWN_MEDIA_TYPES = {"text/markdown", "text/x-markdown"}
MARKDOWN_URL = re.compile(r"\.(?:md|markdown)(?:$|[?#])", re.I)


def matches_content(content: FileContent) -> bool:
    if content.is_upload:
        return content.declared_format == "markdown"
    return content.media_type in MARKDOWN_MEDIA_TYPES or bool(MARKDOWN_URL.search(content.url))


def extract_page(content: FileContent) -> Page:
    if content.is_upload:
        text = convert_long_tables_to_records(content.text)
        heading = re.match(r"\s*# +(.+)", content.text)
    else:
        text = content.normalized_text
        heading = re.search(r"^# +(.+)", text[:2000], re.M)
    return Page(content.url, heading[1] if heading else "", text, "markdown")
