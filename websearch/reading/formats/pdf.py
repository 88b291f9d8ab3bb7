"""PDF text, page by page. PDFium is not thread-safe, so this must run in a parser process."""

import io
import re
import time
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace

import pypdfium2

from websearch.errors import ReadFailed
from websearch.reading.file_content import FileContent
from websearch.reading.page import PAGE_BREAK, Page
from websearch.reading.pdf import ENCRYPTED_MESSAGE, open_document

PDF_HEADER = re.compile(rb"[^<]{0,1024}?%PDF-\d\.\d\s*[\r\n%]")
RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
PRESENTATION_FORMS = re.compile(r"[\ufb00-\ufdff\ufe70-\ufefc]+")  # ligatures and Arabic forms, which no query matches
# PDFium writes U+FFFE for a hyphen at the end of a line.
NON_PRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# Default titles that authoring tools insert.
PLACEHOLDER_TITLE = re.compile(
    r"untitled(?: document)?[ \d-]*|powerpoint presentation|microsoft (?:word|powerpoint) - .*|.*\.(?:docx?|dvi|indd)",
    re.I,
)
LINE_WITH_LETTERS = re.compile(r"^.*[^\W\d_].*", re.M)
SECONDS_PER_MILLION_CHARS = 5
MIN_PAGE_TEXT_LENGTH = 30  # a scan often has a page number or the scanner's name as text
PDF_TRAILER = b"\ntrailer\n<< /Size 1 >>\nstartxref\n0\n%%EOF"
SCANNED_MESSAGE = "This PDF has next to no text in it. Its pages are probably scanned images."
UPLOAD_HINTS = {"encrypted": " Save a copy without it, and add that.", "scanned": " Run it through OCR first."}
MAX_LISTED_PAGE_COUNT = 12


def matches_content(content: FileContent) -> bool:
    if content.is_upload and content.body.startswith(b"%PDF-"):
        return True
    if content.is_upload and content.declared_format not in ("pdf", ""):
        return False  # a text file that quotes a PDF header
    return bool(PDF_HEADER.match(content.body))


def extract_page(content: FileContent) -> Page:
    try:
        page = _parse_pdf(content.body, content.url, content.max_chars)
    except ReadFailed as error:
        hint = UPLOAD_HINTS.get(error.outcome, "") if content.is_upload else ""
        raise ReadFailed(f"{error}{hint}", error.outcome) from None
    return replace(page, notice=_format_blank_page_notice(page.text)) if content.is_upload else page


def _format_blank_page_notice(text: str) -> str:
    numbers = [str(number) for number, page_text in enumerate(text.split(PAGE_BREAK), 1) if not page_text.strip()]
    if not numbers:
        return ""
    listing = ", ".join(numbers[:MAX_LISTED_PAGE_COUNT])
    if len(numbers) > MAX_LISTED_PAGE_COUNT:
        listing += f" and {len(numbers) - MAX_LISTED_PAGE_COUNT} more"
    return f"No text was found on page{'s' * (len(numbers) > 1)} {listing}. Scans and pictures are not searched."


def _parse_pdf(body: bytes, url: str, max_chars: int) -> Page:
    deadline = time.monotonic() + SECONDS_PER_MILLION_CHARS * max(max_chars / 1e6, 1)
    try:
        document = open_document(body)
    except pypdfium2.PdfiumError:
        return _parse_with_pypdf(body, url, max_chars, deadline)
    with closing(document):
        pages = _collect_page_texts(_iterate_page_texts(document), max_chars, deadline)
        title, creation_date = _get_metadata_value(document, "Title"), _get_metadata_value(document, "CreationDate")
        truncated = len(pages) < len(document)
        if any(pages) and all(len(page) < MIN_PAGE_TEXT_LENGTH for page in pages) and _has_image(document[0]):
            raise ReadFailed(SCANNED_MESSAGE, "scanned")
    text = PAGE_BREAK.join(pages)
    if len(RIGHT_TO_LEFT.findall(text)) > len(text) / 10:
        with suppress(ReadFailed):  # keep PDFium's text for pages that the slower pypdf does not reach
            pypdf_pages = _parse_with_pypdf(body, url, max_chars, deadline).text.split(PAGE_BREAK)
            pages[: len(pypdf_pages)] = pypdf_pages
    return _build_page(url, title, creation_date, pages, truncated)


def _get_metadata_value(document: pypdfium2.PdfDocument, name: str) -> str:
    try:
        return str(document.get_metadata_value(name))
    except UnicodeError:
        return ""


def _has_image(page: pypdfium2.PdfPage) -> bool:
    return any(True for _ in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]))


def _iterate_page_texts(document: pypdfium2.PdfDocument) -> Iterator[str]:
    for index in range(len(document)):
        try:
            with closing(document[index]) as page:
                text = page.get_textpage().get_text_range()
        except pypdfium2.PdfiumError:
            text = ""  # a damaged page keeps its number
        yield text


def _parse_with_pypdf(body: bytes, url: str, max_chars: int, deadline: float) -> Page:
    import pypdf

    try:
        # A truncated download has no end marker. With one appended, pypdf rebuilds the cross-reference table.
        document = pypdf.PdfReader(io.BytesIO(body if b"%%EOF" in body[-1024:] else body + PDF_TRAILER))
        pages = _collect_page_texts((page.extract_text() for page in document.pages), max_chars, deadline)
        metadata = document.metadata or pypdf.DocumentInformation()
        title, creation_date = str(metadata.title or ""), str(metadata.creation_date_raw or "")
        truncated = len(pages) < len(document.pages)
    except pypdf.errors.FileNotDecryptedError:
        raise ReadFailed(ENCRYPTED_MESSAGE, "encrypted") from None
    except Exception:  # pypdf raises built-in errors too on a damaged file
        raise ReadFailed("This PDF is damaged or incomplete, and cannot be opened.") from None
    return _build_page(url, title, creation_date, pages, truncated)


def _collect_page_texts(texts: Iterable[str], max_chars: int, deadline: float) -> list[str]:
    pages = []
    total_length = 0
    for text in texts:
        pages.append(_normalize_text(text))
        total_length += len(pages[-1]) + len(PAGE_BREAK)
        if total_length > max_chars or time.monotonic() > deadline:
            break
    return pages


def _normalize_text(text: str) -> str:
    text = PRESENTATION_FORMS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return "\n".join(NON_PRINTABLE.sub("", line).rstrip() for line in text.splitlines()).strip()


def _build_page(url: str, title: str, creation_date: str, pages: list[str], truncated: bool) -> Page:
    if not any(pages):
        raise ReadFailed(SCANNED_MESSAGE, "scanned")
    date = re.match(r"(?:D:)?(\d{4})(0[1-9]|1[0-2])([0-3]\d)", creation_date)
    title = _normalize_text(title)
    if (not title or PLACEHOLDER_TITLE.fullmatch(title)) and (line := LINE_WITH_LETTERS.search("\n".join(pages))):
        title = line[0][:120]
    return Page(url, title, PAGE_BREAK.join(pages), "pdf", "-".join(date.groups()) if date else "", (), truncated)
