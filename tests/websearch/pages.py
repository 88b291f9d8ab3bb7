"""Pages for the fake web."""

from tests.fakes.server import FakeResponse

FILLER = (
    "The council met on Tuesday and heard reports on roads, schools and the library before closing at nine.",
    "Gardeners along the coast are planting salt-tolerant hedges, which shelter vegetables from winter gales.",
    "A travelling theatre company will stage three comedies in the old corn exchange during the autumn.",
)


def build_article(title, *paragraphs, filler=FILLER):
    body = "".join(f"<p>{text}</p>" for text in (*filler, *paragraphs))
    return f"<html><head><title>{title}</title></head><body><article><h1>{title}</h1>{body}</article></body></html>"


def publish_pages(web, count, name="site"):
    """Serve `count` pages, each with its own host and numeric values, and return search results for them."""
    results = []
    for number in range(count):
        fact = f"Ferry number {number} leaves the harbour at {number + 5} o'clock and carries {100 + number} people."
        url = web.add_page(f"http://{name}{number}.example.org/news", build_article(f"Harbour news {number}", fact))
        results.append((f"Harbour news {number}", url, f"Snippet {number}"))
    return results


def build_pdf(*pages):
    """A PDF with one line of text on each page. An empty line makes a page with none, as in a scan."""
    page_references = b" ".join(b"%d 0 R" % (4 + 2 * number) for number in range(len(pages)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[%s]/Count %d>>" % (page_references, len(pages)),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for line in pages:
        stream = b"BT /F1 9 Tf 20 720 Td (%s) Tj ET" % line.encode()
        page = b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents %d 0 R/Resources<</Font<</F1 3 0 R>>>>>>"
        objects += [page % (len(objects) + 2), b"<</Length %d>>\nstream\n%s\nendstream" % (len(stream), stream)]
    body, xref_table = bytearray(b"%PDF-1.4\n"), bytearray(b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1))
    for number, content in enumerate(objects, 1):
        xref_table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    trailer = b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (len(objects) + 1, len(body))
    return FakeResponse(bytes(body + xref_table + trailer), content_type="application/pdf")
