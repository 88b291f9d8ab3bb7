"""The extraction pipeline: detect the format of a file, and call its module.

The input is untrusted, so call these functions in a parser process, through `pool.run_parser`.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module

from websearch.errors import ReadFailed
from websearch.reading.file_content import MAX_DOCUMENT_CHARS, TOO_LONG_MESSAGE, FileContent
from websearch.reading.page import MAX_CHARS, MAX_TITLE_LENGTH, Page, Refresh
from websearch.reading.registry import FileFormat, get_formats
from websearch.reading.unsupported import reject_unsupported_file


def parse(body: bytes, *, content_type: str, url: str, max_chars: int = MAX_CHARS) -> Page | Refresh:
    """Extract the response body of `url`, truncated to `max_chars`. Raises ReadFailed."""
    page = _extract_page(FileContent(body, content_type, "url", max_chars, parse_file, url=url))
    if isinstance(page, Refresh):
        return page
    return replace(
        page,
        title=" ".join(page.title.split())[:MAX_TITLE_LENGTH],
        text=page.text[:max_chars],
        truncated=page.truncated or len(page.text) > max_chars,
    )


def parse_file(name: str, content_type: str, body: bytes) -> Page:
    """Extract an upload or a mail attachment in full, or raise ReadFailed."""
    page = _extract_page(FileContent(body, content_type, "upload", MAX_DOCUMENT_CHARS, parse_file, name=name))
    assert isinstance(page, Page)  # only a URL can redirect
    if page.truncated:
        raise ReadFailed(TOO_LONG_MESSAGE, "too_large")
    return page


def _extract_page(content: FileContent) -> Page | Refresh:
    try:
        modules = (import_module(f"websearch.reading.formats.{entry.name}") for entry in _iterate_candidates(content))
        module = next(module for module in modules if module.matches_content(content))
        page: Page | Refresh = module.extract_page(content)
    except ReadFailed, MemoryError:
        raise
    except Exception as error:  # parsers raise arbitrary exceptions on bad input, with messages that may quote it
        if content.is_upload:
            raise ReadFailed("This file is damaged or incomplete, and cannot be opened.") from None
        raise ReadFailed(f"This could not be read ({type(error).__name__}). It may be damaged.") from None
    return page


def _iterate_candidates(content: FileContent) -> Iterator[FileFormat]:
    """Yield the formats to try. Signatures come first, because names and media types are often wrong."""
    formats = get_formats(content.origin)
    yield from (entry for entry in formats if entry.signature and re.match(entry.signature, content.body, re.S))
    reject_unsupported_file(content)
    yield from (entry for entry in formats if not entry.signature)
