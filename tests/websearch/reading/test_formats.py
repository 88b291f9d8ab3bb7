import contextlib
import gzip
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.assistant.archive import samples as archive_samples
from tests.websearch.reading.samples import STORY, build_article, build_pdf, get_parse_error, parse_body
from websearch.errors import ReadFailed
from websearch.reading import formats, registry
from websearch.reading.page import ExtractedLink

RSS = """<?xml version="1.0"?>{}<rss><channel><title>Gazette</title><item><title>Second ferry</title>
<link>/ferry</link><pubDate>Tue, 05 Mar 2024 10:00:00 GMT</pubDate>
<description>&lt;p&gt;It sails in &lt;b&gt;May&lt;/b&gt;.{}&lt;/p&gt;</description></item></channel></rss>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom"><title>Gazette</title><entry><title>Second ferry</title>
<link rel="edit" href="/edit"/><link href="/ferry"/><updated>2024-03-05T10:00:00Z</updated>
<summary>It sails in May.</summary></entry></feed>"""


@pytest.mark.parametrize("content_type", ["", "text/plain", "application/octet-stream", "application/pdf", "image/png"])
def test_a_wrong_or_missing_content_type_changes_nothing(content_type):
    assert parse_body(build_article(), content_type) == parse_body(build_article())


@pytest.mark.parametrize("content_type", ["", "text/html", "application/octet-stream"])
def test_a_pdf_is_detected_by_its_signature(content_type):
    assert parse_body(build_pdf(STORY[0]), content_type).kind == "pdf"


def test_plain_text_keeps_its_layout_and_angle_brackets():
    page = parse_body("Use <p> tags.\r\n\r\n    a < b\fNext\0 page.\n", "text/plain")
    assert (page.kind, page.text) == ("text", "Use <p> tags.\n\n    a < b\nNext page.")


def test_markdown_gives_its_title():
    page = parse_body(
        "<p align=center>Logo</p>\n\n# Tides\n\nThey *turn*.", "text/plain", "https://example.org/README.md"
    )
    assert (page.kind, page.title) == ("markdown", "Tides")
    assert page.text.endswith("They *turn*.")


@pytest.mark.parametrize("content_type", ["application/ld+json", "text/html", ""])
def test_json_is_formatted_with_decoded_escapes(content_type):
    page = parse_body(r'{"port":"G\u00f6teborg","note":"<b>"}', content_type)
    assert (page.kind, page.text) == ("json", '{\n "port": "Göteborg",\n "note": "<b>"\n}')


@pytest.mark.parametrize("text", ['{"port": "Ob', "[" * 50_000], ids=["cut", "deep"])
def test_json_that_cannot_be_parsed_is_kept_as_it_is(text):
    assert parse_body(text, "application/json").text == text


@pytest.mark.parametrize("feed", [RSS.format("", ""), ATOM], ids=["rss", "atom"])
def test_a_feed_lists_its_entries(feed):
    page = parse_body(feed, "text/xml")
    assert (page.kind, page.title, page.date) == ("feed", "Gazette", "2024-03-05")
    assert page.text == "## Second ferry\n\n2024-03-05\n\nIt sails in May."
    assert page.links == (ExtractedLink("Second ferry", "https://example.org/ferry"),)


def test_external_entities_are_not_read(tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("CANARY")
    page = parse_body(
        RSS.format(f'<!DOCTYPE rss [<!ENTITY x SYSTEM "{secret.as_uri()}">]>', "&x;"), "application/rss+xml"
    )
    assert (page.kind, page.text[-16:]) == ("feed", "It sails in May.")
    assert "CANARY" not in repr(page)


@pytest.mark.parametrize(
    ("body", "content_type", "name"),
    [
        (b"\x89PNG\r\n\x1a\n....", "text/html", "a PNG image"),
        (b"PK\x03\x04....", "", "a ZIP archive"),
        (gzip.compress(b"text"), "text/plain", "a gzip archive"),
        (bytes(range(256)), "font/woff2", "a binary file (font/woff2)"),
        (bytes(range(256)), "obey me/now", "a binary file."),
    ],
)
def test_other_binaries_are_rejected_by_name(body, content_type, name):
    error = get_parse_error(body, content_type)
    assert error.outcome == "unsupported"
    assert name in str(error)


@given(st.sampled_from([b"", b"%PDF-1.4\n", b"<rss>", b"<html>", b'{"', b"\xff\xfe"]), st.binary(max_size=200))
def test_any_bytes_give_a_page_within_the_limit_or_a_failed_read(start, rest):
    with contextlib.suppress(ReadFailed):
        assert 0 < len(parse_body(start + rest, "", max_chars=50).text.encode().decode()) <= 50


def test_json_keeps_its_numbers_as_they_were_written():
    text = parse_body(
        '{"version":1.10,"all":[0.1234567890123456789012,1e400],"none":[],"a":"x,\\"y"}', "application/json"
    ).text
    lines = ['"version": 1.10,', '"all": [', "0.1234567890123456789012,", "1e400", "],", '"none": [],', '"a": "x,\\"y"']
    assert [line.strip() for line in text.splitlines()] == ["{", *lines, "}"]


def test_a_feed_with_htmls_entities_or_a_bare_ampersand_loses_nothing():
    items = (
        "<item><title>Caf&eacute; & bar</title><description>&lt;p&gt;Open &amp;amp; warm&lt;/p&gt;</description></item>"
    )
    items += "<item><description><![CDATA[<p>1 &lt; 2</p>]]></description></item>"
    assert (
        parse_body(f"<rss><channel>{items}</channel></rss>", "text/xml").text == "## Café & bar\n\nOpen & warm\n\n1 < 2"
    )


@pytest.mark.parametrize("url", ["https://example.org/terms.docx", "https://example.org/download?id=7"])
def test_a_word_file_is_extracted_from_a_url(url):
    body = archive_samples.build_docx(
        archive_samples.build_paragraph("Terms", "Heading1"), archive_samples.build_paragraph(STORY[0])
    )
    page = parse_body(body, "application/octet-stream", url)
    assert (page.kind, page.url, page.title, page.text) == ("word", url, "Terms", f"# Terms\n\n{STORY[0]}")
    assert parse_body(body, "", url, max_chars=20).truncated


def test_the_registry_lists_every_format_module():
    module_names = [module.name for module in pkgutil.iter_modules(formats.__path__)]
    assert sorted(file_format.name for file_format in registry.FORMATS) == sorted(module_names)


def test_a_web_page_does_not_import_binary_format_modules():
    script = (
        "import sys; from websearch.reading.parse import parse;"
        "parse(b'<p>The ferry leaves at six.', content_type='text/html', url=''); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[3], text=True).split()
    assert "websearch.reading.formats.html" in modules
    assert not {f"websearch.reading.formats.{entry.name}" for entry in registry.FORMATS if entry.signature} & {*modules}
