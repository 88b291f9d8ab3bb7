"""Opening and rasterizing PDFs. PDFium is not thread-safe, so this must run in a parser process."""

import struct
import zlib
from contextlib import closing

import pypdfium2

from websearch.errors import ReadFailed

MAX_IMAGE_EDGE_PIXELS = 1600
ENCRYPTED_MESSAGE = "This PDF is encrypted and needs a password."


def render_page_images(body: bytes, *, count: int) -> list[bytes]:
    """Return the first `count` pages as PNG images."""
    try:
        with closing(open_document(body)) as document:
            pages = (document[index] for index in range(min(count, len(document))))
            return [
                _encode_png(page.render(scale=MAX_IMAGE_EDGE_PIXELS / max(page.get_size()), rev_byteorder=True))
                for page in pages
            ]
    except pypdfium2.PdfiumError:
        raise ReadFailed("This PDF is damaged, so its pages cannot be rendered.") from None


def open_document(body: bytes) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(body)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise ReadFailed(ENCRYPTED_MESSAGE, "encrypted") from None
        raise


def _encode_png(bitmap: pypdfium2.PdfBitmap) -> bytes:
    """Avoids a dependency on Pillow, which is larger than all the other parsers."""

    def encode_chunk(name: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    pixels, row_bytes = bytes(bitmap.buffer), bitmap.width * bitmap.n_channels
    rows = b"".join(b"\0" + pixels[start : start + row_bytes] for start in range(0, len(pixels), bitmap.stride))
    header = struct.pack(">IIBBBBB", bitmap.width, bitmap.height, 8, {3: 2, 4: 6}[bitmap.n_channels], 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n"
        + encode_chunk(b"IHDR", header)
        + encode_chunk(b"IDAT", zlib.compress(rows))
        + encode_chunk(b"IEND", b"")
    )
