import csv
import io
from email.message import EmailMessage
from uuid import uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assistant.archive import preprocessing
from tests.assistant.archive.samples import build_docx, build_paragraph, build_pdf, build_table, build_zip
from websearch.errors import ReadFailed
from websearch.reading import parse, registry
from websearch.reading.unsupported import OLE_SIGNATURE

ROWS = [["Item", "City", "Price"], ["Oak, planed", "Zürich", "12,50"], ["Café table", "Genève", "7,25"]]


def prepare_file(name, content, content_type=""):
    body = content.encode() if isinstance(content, str) else content
    return preprocessing.prepare_document(
        (name, content_type, body), title=name, namespace_id=uuid4(), document_id=uuid4()
    )


def extract_text(*file):
    return "\n\n".join(
        f"[{heading}] {text}" if heading else text for _, _, heading, text, _ in prepare_file(*file).passage_rows
    )


def format_csv(rows, **dialect):
    csv.writer(file := io.StringIO(), **dialect).writerows(rows)
    return file.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", ",;\t|")
def test_a_table_reads_the_same_however_a_spreadsheet_saved_it(separator, encoding):
    body = format_csv(ROWS, delimiter=separator).encode(encoding)
    assert extract_text("Stock.CSV", body, "application/vnd.ms-excel").split("\n\n") == [
        "Item, City, Price",
        "Item: Oak, planed; City: Zürich; Price: 12,50.",
        "Item: Café table; City: Genève; Price: 7,25.",
    ]


@pytest.mark.parametrize(
    ("content", "record"),
    [
        ("Stock report,,\n,,\n" + format_csv(ROWS), "Item: Café table; City: Genève"),
        ("sep=;\r\na;b\r\n1,5;2,5\r\n", "a: 1,5; b: 2,5"),
        (",2023,2024\nNorth,5,6\nSouth,7,8", "South; 2023: 7; 2024: 8"),
        ("Oak,12.5\nAsh,9\nElm,4", "Oak; 12.5.\n\nAsh; 9"),
        ("Name,Town\nAda,Leeds,extra\nBo,York\nCy,Hull", "Name: Ada; Town: Leeds; extra"),
        ("Name,Phone,Email,Town,Note\nAda,,,Leeds,\nBo,,,York,", "Name: Bo; Town: York"),
        ("Name,,,Town,\nAda,,,Leeds,\nBo,,,York,", "Name: Bo; Town: York"),
        ("# of items,Town\n3,Leeds", "#of items: 3; Town: Leeds"),
        ("milk\neggs, large\nbread\ntea", "eggs, large"),
    ],
)
def test_irregular_tables_keep_each_value_beside_the_right_name(content, record):
    assert record in extract_text("a.csv", content)


@given(st.lists(st.lists(st.text('ab1,;"\t\n|', min_size=1).map("x{}x".format), min_size=3, max_size=3), min_size=2))
@settings(max_examples=50)
def test_no_cell_of_a_table_is_lost(rows):
    assert extract_text("a.csv", format_csv(rows)).count("x") >= 2 * 3 * len(rows)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("The rent is £1,250 a month.", "cp1252"),
        ("Zażółć gęślą jaźń, Łukasz, proszę pana", "cp1250"),
        ("Привет, это договор аренды", "cp1251"),
        ("契約書の内容を確認してください", "shift_jis"),
        ("<html> is a tag, and this is a note.", "utf-16"),
    ],
)
def test_text_is_read_in_the_encoding_that_windows_saved_it_in(text, encoding):
    assert extract_text("note.txt", f"{text}\r\n".encode(encoding)) == text


def test_an_uploaded_page_is_read_whole_and_never_rejected_as_an_interstitial():
    page = (
        "<title>Sign in</title><meta http-equiv=refresh content='0;url=/x'><nav>Menu</nav><p>Access denied<script>x()"
    )
    assert extract_text("saved.htm", page) == "Menu\n\nAccess denied"


def test_a_word_file_gives_its_headings_tables_and_headers():
    body = build_docx(
        build_paragraph("Terms", "Heading1"),
        build_paragraph("Pay <soon>."),
        build_table(ROWS[0], ROWS[1]),
        header1=build_paragraph("Ref 77"),
    )
    text = extract_text("no extension", body)
    assert all(part in text for part in ("[Terms] Pay <soon>.", "| Oak, planed | Zürich | 12,50 |", "Ref 77"))


LONG_TABLE = [ROWS[0], *([f"Plank {number}", "Bern", f"{number},00"] for number in range(40)), ROWS[2]]
MARKDOWN_ROWS = [f"| {' | '.join(row)} |" for row in [LONG_TABLE[0], ["---"] * 3, *LONG_TABLE[1:]]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("stock.docx", build_docx(build_table(["Stock report"], *LONG_TABLE))),
        ("stock.html", f"<table>{''.join('<tr><td>' + '<td>'.join(row) for row in LONG_TABLE)}</table>"),
        ("stock.md", "\r\n".join(MARKDOWN_ROWS)),
        ("stock.txt", format_csv(LONG_TABLE, delimiter="\t").encode("utf-16")),
    ],
    ids=lambda value: value if str(value).startswith("stock") else "",
)
def test_the_last_row_of_a_long_table_has_its_column_names_in_any_format(name, content):
    assert extract_text(name, content).endswith("\n\nItem: Café table; City: Genève; Price: 7,25.")


def test_a_title_with_nothing_under_it_appears_once_and_without_its_prefix():
    assert extract_text("review.md", "# Review\n\n# Prices\n\nThey rose.") == "Review\n\n[Prices] They rose."


def test_code_and_indented_text_are_not_taken_for_tables():
    assert MARKDOWN_ROWS[-1] in extract_text("example.md", "\n".join(["```", *MARKDOWN_ROWS, "```"]))
    assert extract_text("outline.txt", "\t\tone\n\t\ttwo\n\t\tthree") == "one\n\t\ttwo\n\t\tthree"


def test_a_footnote_is_read_and_its_reference_does_not_look_like_a_citation():
    reference = '<w:p><w:r><w:t>Prices rose.</w:t><w:footnoteReference w:id="2"/></w:r></w:p>'
    note = f'<w:footnote w:id="2">{build_paragraph("Not in Orkney.")}</w:footnote>'
    assert (
        extract_text("review.docx", build_docx(reference, footnotes=note))
        == "Prices rose. (note 1)\n\n1. Not in Orkney."
    )


def test_an_email_gives_its_headers_body_and_attachments_and_names_what_it_cannot_read():
    message, forwarded = EmailMessage(), EmailMessage()
    forwarded["Subject"] = "Earlier"
    forwarded.set_content("The first offer.")
    message["Subject"], message["From"] = "Größe des Büros", "a@example.org"
    message.set_content("See the HTML version.")
    message.add_alternative("<p>Das Büro hat 40 m².</p>", subtype="html", charset="iso-8859-1", cte="quoted-printable")
    message.add_attachment(format_csv(ROWS), subtype="csv", filename="stock.csv")
    message.add_attachment(build_pdf(["Floor plan notes"]), "application", "octet-stream", filename="plan.pdf")
    message.add_attachment(b"\x89PNG\r\n", "image", "png", filename="photo.png")
    message.add_attachment(forwarded)
    text = extract_text("mail.eml", bytes(message))
    expected = (
        "[Größe des Büros] From: a@example.org",
        "hat 40 m².",
        "City: Genève",
        "Floor plan notes",
        "first offer",
    )
    assert [part for part in expected if part not in text] == []
    assert "photo.png" in prepare_file("mail.eml", bytes(message)).notice


def test_a_pdf_keeps_its_page_numbers_and_names_pages_without_text():
    result = prepare_file("a.pdf", build_pdf(["The first page.", "", "The third page."]))
    assert [row[1] for row in result.passage_rows] == [1, 3]
    assert "on page 2." in result.notice


REJECTED_FILES = {
    "empty.txt": (b"", "is empty"),
    "blank.txt": (b" \r\n", "no text"),
    "blank.csv": (b",,\r\n,,", "no text"),
    "locked.pdf": (build_pdf(["Secret words"], "pw"), "password"),
    "scan.pdf": (build_pdf(["", ""]), "scanned"),
    "broken.pdf": (b"%PDF-1.7\nnonsense", "damaged"),
    "login.pdf": (b"<html>Sign in</html>", "not really"),
    "cut.docx": (build_docx(build_paragraph("Words"))[:80], "damaged"),
    "locked.docx": (OLE_SIGNATURE + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
    "old.doc": (OLE_SIGNATURE + bytes(600), "Save it as .docx"),
    "book.xlsx": (build_zip({"xl/workbook.xml": "<a/>"}), "Save it as CSV"),
    "photo.txt": (b"\x89PNG\r\n", "PNG image"),
}


@pytest.mark.parametrize("name", REJECTED_FILES)
def test_what_cannot_be_read_is_rejected_with_the_reason(name):
    content, reason = REJECTED_FILES[name]
    with pytest.raises(ReadFailed, match=reason):
        prepare_file(name, content)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.txt", "word " * 99), ("a.html", "<p>word</p>" * 99), ("a.pdf", build_pdf(["some words here"] * 30))],
    ids=["text", "html", "pdf"],
)
def test_a_document_over_the_limit_is_rejected_and_never_truncated(monkeypatch, name, content):
    for module in (parse, preprocessing):
        monkeypatch.setattr(module, "MAX_DOCUMENT_CHARS", 200)
    with pytest.raises(ReadFailed, match="Split it"):
        prepare_file(name, content)


@given(
    st.sampled_from([suffix for entry in registry.FORMATS for suffix in entry.suffixes.split()]),
    st.binary(max_size=200) | st.text(max_size=200).map(str.encode),
)
def test_any_bytes_give_storable_text_or_a_clear_error(suffix, body):
    try:
        text = extract_text(f"a{suffix}", body)
    except ReadFailed:
        return
    assert b"\0" not in text.encode()


@pytest.mark.parametrize("opening", ["", "\n ", "<!-- saved from a browser -->\n", '<?xml version="1.0"?>\n'])
def test_a_page_saved_without_a_suffix_is_still_read_as_html(opening):
    content = parse.parse_file(
        "tides", "", f"{opening}<html><body><p>High water is at noon.</p></body></html>".encode()
    )
    assert (content.kind, content.text) == ("html", "High water is at noon.")
