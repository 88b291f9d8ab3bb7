import io
import struct
import zlib

import pypdf
import pypdfium2
import pytest

from tests.websearch.reading.samples import build_pdf, get_parse_error, parse_body
from websearch.errors import ReadFailed
from websearch.reading.pdf import render_page_images


def build_encrypted_pdf(password):
    writer, output = pypdf.PdfWriter(clone_from=io.BytesIO(build_pdf("High water at noon."))), io.BytesIO()
    writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(output)
    return output.getvalue()


def test_a_pdf_is_read_by_page_and_an_empty_page_keeps_its_number():
    page = parse_body(build_pdf("High water at noon.", "", "Low water at six."), "application/pdf")
    assert page.text == "High water at noon.\f\fLow water at six."
    assert (page.title, page.date, page.truncated) == ("Tide tables", "2024-03-05", False)


def test_a_long_pdf_is_truncated_unless_the_limit_allows_it_all():
    body = build_pdf(*(f"High water on day {number}." for number in range(2000)))
    full_page, truncated_page = parse_body(body), parse_body(body, max_chars=1000)
    assert (full_page.text.count("\f"), full_page.truncated) == (1999, False)
    assert (truncated_page.text, truncated_page.truncated) == (full_page.text[:1000], True)


def test_right_to_left_text_comes_in_reading_order():
    assert parse_body(build_pdf("gfce dcba", letters="שלוםעלם")).text == "שלום עולם"


def test_a_file_that_pdfium_cannot_open_falls_back_to_pypdf():
    body = build_pdf("High water at noon.").partition(b"xref")[0]
    with pytest.raises(pypdfium2.PdfiumError):
        pypdfium2.PdfDocument(body)
    assert parse_body(body).text == "High water at noon."


def test_an_encrypted_pdf_is_reported_unless_it_opens_without_a_password():
    assert get_parse_error(build_encrypted_pdf("secret")).outcome == "encrypted"
    assert parse_body(build_encrypted_pdf("")).text == "High water at noon."


@pytest.mark.parametrize("pages", [("", ""), ("Scanned, page 1", "Scanned, page 2")])
def test_a_scanned_pdf_is_reported(pages):
    assert get_parse_error(build_pdf(*pages, has_image=True)).outcome == "scanned"


def test_a_pdf_of_few_words_is_not_a_scan():
    assert parse_body(build_pdf("1", "2")).text == "1\f2"


def test_a_damaged_pdf_is_reported():
    assert "damaged" in str(get_parse_error(b"%PDF-1.4\nnothing more"))
    with pytest.raises(ReadFailed, match="damaged"):
        render_page_images(b"%PDF-1.4\nnothing more", count=1)


def test_the_first_pages_are_rendered_as_pngs():
    first, _ = render_page_images(build_pdf("", "", ""), count=2)
    assert first.startswith(b"\x89PNG")
    assert struct.unpack(">II", first[16:24]) == (1200, 1600)
    assert zlib.decompress(first[41:-16]) == (b"\0" + b"\xff\0\0" * 1200) * 1600


@pytest.mark.parametrize("title", ["", "Untitled-1", "Microsoft Word - draft3", "tides.dvi", "PowerPoint Presentation"])
def test_a_missing_or_placeholder_title_falls_back_to_the_first_words(title):
    assert parse_body(build_pdf("11", "High water at Oban", title=title)).title == "High water at Oban"
