"""Sample pages and PDFs."""

import pytest

from websearch.errors import ReadFailed
from websearch.reading.parse import parse

URL = "https://example.org/news/ferry"
STORY = [
    "The harbour board has agreed to run a second ferry to the islands from May, after a winter of full crossings.",
    "Islanders had asked for an earlier boat, so that pupils could reach the mainland school before the first lesson.",
    "The new vessel carries 240 people and 30 cars, and will burn a third less fuel than the one it sails beside.",
]
PARAGRAPHS = "".join(f"<p>{text}</p>" for text in STORY)
MENU = "<nav>" + "".join(f'<a href="/{name}">{name}</a> ' for name in ("Home", "Sport", "Weather")) + "</nav>"


def parse_body(body, content_type="text/html", url=URL, **options):
    return parse(body.encode() if isinstance(body, str) else body, content_type=content_type, url=url, **options)


def get_parse_error(body, content_type="text/html"):
    with pytest.raises(ReadFailed) as exc_info:
        parse_body(body, content_type)
    return exc_info.value


def build_document(body, title="Second ferry", head=""):
    return f"<!doctype html><html><head><title>{title}</title>{head}</head><body>{body}</body></html>"


def build_article(extra="", head=""):
    story = f"<article><h1>Second ferry</h1>{PARAGRAPHS}{extra}</article>"
    return build_document(f"{MENU}{story}<footer>All rights reserved by the Harbour Gazette.</footer>", head=head)


def build_pdf(*pages, letters="", has_image=False, title="Tide tables"):
    """Build a PDF with one line of text per page. The codes a, b, c… map to `letters`."""
    pairs = "".join(f"<{97 + code:02x}> <{ord(letter):04x}>\n" for code, letter in enumerate(letters))
    mapping = f"1 begincodespacerange\n<00> <ff>\nendcodespacerange\n{len(letters)} beginbfchar\n{pairs}endbfchar"
    kids = " ".join(f"{6 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        f"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica {'/ToUnicode 4 0 R' if letters else ''} >>",
        _build_stream(mapping),
        f"<< /Title ({title}) /CreationDate (D:20240305120000Z) >>",
    ]
    for text in pages:
        layout = "/Parent 2 0 R /MediaBox [0 0 600 800] /Resources << /Font << /F 3 0 R >> >>"
        objects.append(f"<< /Type /Page {layout} /Contents {len(objects) + 2} 0 R >>")
        drawing = f"BT /F 12 Tf 50 700 Td ({text}) Tj ET" if text else "1 0 0 rg 0 0 600 800 re f"
        objects.append(_build_stream(drawing + has_image * " 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"))
    body, index = "%PDF-1.4\n", ""
    for number, content in enumerate(objects, 1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R /Info 5 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n0000000000 65535 f \n{index}{trailer}".encode()


def _build_stream(content):
    return f"<< /Length {len(content)} >>\nstream\n{content}\nendstream"
