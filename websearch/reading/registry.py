"""The formats that Lense reads, from URLs, uploads and mail attachments."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

type Origin = Literal["url", "upload"]  # a mail attachment counts as an upload

HTML_MEDIA_TYPES = "text/html application/xhtml+xml"


@dataclass(frozen=True)
class FileFormat:
    name: str  # of its module in `formats`; stored as `Page.kind` and `Document.kind`
    label: str  # in the document list
    description: str  # in the list of supported formats
    suffixes: str = ""  # separated by spaces
    media_types: str = ""  # separated by spaces
    _: KW_ONLY
    signature: bytes = b""  # a regex for the start of a binary format; its module is imported only on a match
    only_from: Origin | None = None  # from the other origin, such a file is read as plain text


# The first match wins. Formats with a `signature` are tried first, and any other binary file is rejected.
FORMATS = (
    FileFormat("pdf", "PDF", "PDF", ".pdf", signature=rb"[^<]{0,1024}?%PDF-"),
    FileFormat("word", "Word", "Word (.docx)", ".docx", signature=rb"PK\x03\x04"),
    FileFormat("email", "Email", "email (.eml)", ".eml .mht .mhtml", "message/rfc822", only_from="upload"),
    FileFormat("feed", "Feed", "feeds", only_from="url"),
    FileFormat("html", "HTML", "HTML", ".html .htm .xhtml", HTML_MEDIA_TYPES),
    FileFormat("csv", "Table", "CSV", ".csv .tsv .tab", "text/csv text/tab-separated-values", only_from="upload"),
    FileFormat("json", "JSON", "JSON", only_from="url"),
    FileFormat("markdown", "Markdown", "Markdown", ".md .markdown .mdown", "text/markdown"),
    FileFormat("text", "Text", "text", ".txt .text .log"),
)


def get_formats(origin: Origin) -> list[FileFormat]:
    return [file_format for file_format in FORMATS if file_format.only_from in (None, origin)]
