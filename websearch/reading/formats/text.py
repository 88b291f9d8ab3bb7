"""Plain text: the fallback for any text that matches no other format."""

from websearch.reading.file_content import FileContent
from websearch.reading.page import Page


def matches_content(content: FileContent) -> bool:
    return True


def extract_page(content: FileContent) -> Page:
    return Page(content.url, "", content.text if content.is_upload else content.normalized_text, "text")
