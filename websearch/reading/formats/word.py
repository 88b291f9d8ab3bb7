"""Word documents (.docx), converted through HTML."""

import io
import re
import zipfile
from dataclasses import replace

from lxml import etree

from websearch.reading.file_content import FileContent
from websearch.reading.formats.html import extract_full_page
from websearch.reading.page import Page

STYLE_MAP = "p[style-name='Title'] => h1:fresh\ncomment-reference => sup"  # the second rule keeps comments
FOOTNOTE_REFERENCE = re.compile(r'<a href="#(?:foot|end)note-[^<>]*>\[(\d+)\]</a>')
FOOTNOTE_BACKLINK = re.compile(r'<a href="#\w+-ref-[^<>]*>↑</a>')
HEADER_OR_FOOTER_PATH = re.compile(r"word/(header|footer)\d*\.xml")


def matches_content(content: FileContent) -> bool:
    if content.declared_format == "word":
        return True
    try:
        with zipfile.ZipFile(io.BytesIO(content.body)) as package:
            return any(name.startswith("word/") for name in package.namelist())
    except zipfile.BadZipFile:
        if content.is_upload:
            raise
        return False  # any ZIP archive over the download limit arrives truncated


def extract_page(content: FileContent) -> Page:
    import mammoth

    html = mammoth.convert_to_html(
        io.BytesIO(content.body), style_map=STYLE_MAP, include_embedded_style_map=False, convert_image=lambda image: []
    ).value
    html = FOOTNOTE_REFERENCE.sub(r" (note \1)", FOOTNOTE_BACKLINK.sub("", html))  # "[1]" is a citation marker
    page = extract_full_page(html, content)
    return replace(page, kind="word", text="\n\n".join([page.text, *_extract_headers_and_footers(content.body)]))


def _extract_headers_and_footers(body: bytes) -> list[str]:
    """mammoth omits them, and a letter's sender and reference often appear nowhere else."""
    with zipfile.ZipFile(io.BytesIO(body)) as package:
        parts = [package.read(name) for name in package.namelist() if HEADER_OR_FOOTER_PATH.fullmatch(name)]
    parser = etree.XMLParser(resolve_entities=False)
    lines = (
        "".join(run.text or " " for run in paragraph.iter("{*}t", "{*}tab", "{*}br")).strip()
        for part in parts
        for paragraph in etree.fromstring(part, parser).iter("{*}p")
    )
    unique_lines = [line for line in dict.fromkeys(lines) if any(map(str.isalpha, line))]
    return ["## Headers and footers", *unique_lines] if unique_lines else []
