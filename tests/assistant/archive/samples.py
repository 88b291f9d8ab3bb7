"""Builders of small files in each format, and helpers that upload and search them."""

import io
import zipfile
from xml.sax.saxutils import escape

import pypdf
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

CANARY = "zanzibarquokka"
LEASE = f"""# Lease for 14 Alder Row

## Rent

The monthly rent is 1,250 pounds, due on the first working day.

## Ending the lease

The notice period is three months. The key safe code is {CANARY}.
"""
WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def upload_document(client, name, content, path="/documents", **fields):
    return client.post(path, files={"file": (name, content)}, data=fields)


def add_document(api, name="lease.md", content=LEASE, **fields):
    response = upload_document(api, name, content, **fields)
    assert response.status_code == 200, response.text
    return response.json()["id"]


def search_documents(api, query, **options):
    return api.post("/documents/search", json={"query": query, **options}).raise_for_status().json()["results"]


def build_pdf(pages, password=None):
    writer = pypdf.PdfWriter()
    names = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in names.items()})
    for text in pages:
        page, content_stream = writer.add_blank_page(595, 842), DecodedStreamObject()
        page[NameObject("/Resources")] = DictionaryObject(
            {NameObject("/Font"): DictionaryObject({NameObject("/F"): font})}
        )
        lines = " ".join(f"({line}) '" for line in text.splitlines())
        content_stream.set_data(f"BT /F 10 Tf 14 TL 40 800 Td {lines} ET".encode())
        page.replace_contents(content_stream)
    if password:
        writer.encrypt(password)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def build_paragraph(text, style=""):
    styled = f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>' if style else ""
    return f"<w:p>{styled}<w:r><w:t>{escape(text)}</w:t></w:r></w:p>"


def build_table(*rows):
    cells = ("".join(f"<w:tc>{build_paragraph(cell)}</w:tc>" for cell in row) for row in rows)
    return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in cells)}</w:tbl>"


def build_zip(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as package:
        for name, content in parts.items():
            package.writestr(name, content)
    return file.getvalue()


def build_docx(*blocks, **other_parts):
    body = f'<w:document xmlns:w="{WORD}"><w:body>{"".join(blocks)}</w:body></w:document>'
    others = {f"word/{name}.xml": f'<w:hdr xmlns:w="{WORD}">{xml}</w:hdr>' for name, xml in other_parts.items()}
    return build_zip({"word/document.xml": body, **others})
