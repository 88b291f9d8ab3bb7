"""Reads a response body within a size limit. HTTPX's own decompression has none."""

import zlib
from collections.abc import Callable, Iterable, Iterator

import httpx

from websearch.errors import ReadFailed

MAX_BODY_BYTES = 10 * 1024 * 1024
_DECOMPRESSION_CHUNK_BYTES = 256 * 1024


class ByteLimitExceededError(Exception):
    """The body or the connection exceeded its byte limit."""


def read_body(response: httpx.Response, on_chunk: Callable[[int], None] | None = None) -> tuple[bytes, bool]:
    """Return the decoded body and whether it was truncated at MAX_BODY_BYTES.

    `on_chunk` receives the size of each chunk, and may raise.
    """
    body = bytearray()
    try:
        for chunk in _decode_body(response):
            if on_chunk:
                on_chunk(len(chunk))
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                del body[MAX_BODY_BYTES:]
                raise ByteLimitExceededError
    except ByteLimitExceededError:
        return bytes(body), True
    except zlib.error:
        raise ReadFailed("The page arrived damaged: its compression could not be undone.") from None
    return bytes(body), False


def _decode_body(response: httpx.Response) -> Iterator[bytes]:
    header_values = response.headers.get_list("Content-Encoding", split_commas=True)
    encodings = [name.lower() for name in header_values if name.lower() not in ("", "identity")]
    if not encodings:
        return response.iter_raw()
    if encodings in (["gzip"], ["x-gzip"]):
        return _decompress_gzip(response.iter_raw())
    raise ReadFailed("The site compressed the page in a way that Lense did not ask for.", "unsupported")


def _decompress_gzip(chunks: Iterable[bytes]) -> Iterator[bytes]:
    decompressor = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
    for chunk in chunks:
        while decompressed := decompressor.decompress(chunk, _DECOMPRESSION_CHUNK_BYTES):
            yield decompressed
            chunk = decompressor.unconsumed_tail
        if decompressor.eof:  # like browsers, ignore trailing data
            return
    raise zlib.error("the stream ends early")
