import contextlib
import gzip
import itertools
import socket
import threading
import time
import tracemalloc
import zlib
from types import SimpleNamespace

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fakes.server import FakeResponse
from websearch.errors import ReadFailed
from websearch.network.client import fetch
from websearch.network.response_body import MAX_BODY_BYTES, read_body
from websearch.network.rules import Rules

GZIP = {"Content-Encoding": "gzip"}


def fetch_response(web, response, timeout=30):
    return fetch(web.add_page("http://example.org/", response), Rules(), timeout=timeout)


@given(st.binary(max_size=50), st.sampled_from([1, 20_000]), st.integers(1, 500))
def test_gzip_is_inflated_however_it_is_split(text, repeats, size):
    compressed = gzip.compress(text * repeats)
    chunks = (compressed[start : start + size] for start in range(0, len(compressed), size))

    assert read_body(httpx.Response(200, headers=GZIP, content=chunks)) == (text * repeats, False)


def test_a_page_of_exactly_the_limit_is_whole(web):
    download = fetch_response(web, FakeResponse(bytes(MAX_BODY_BYTES)))

    assert (len(download.body), download.truncated) == (MAX_BODY_BYTES, False)


def test_an_endless_page_is_truncated_and_flagged(web):
    download = fetch_response(web, FakeResponse(itertools.repeat(bytes(65_536))))

    assert (len(download.body), download.truncated) == (MAX_BODY_BYTES, True)


def test_a_compression_bomb_is_cut_within_bounded_memory(web):
    compressor = zlib.compressobj(wbits=31)
    start, next_block = (compressor.compress(bytes(2**20)) + compressor.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    bomb = FakeResponse(start + next_block * 1000, headers=GZIP)

    tracemalloc.start()
    download = fetch_response(web, bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert (len(download.body), download.truncated) == (MAX_BODY_BYTES, True)
    assert peak < 3 * MAX_BODY_BYTES


def test_endless_gzip_that_holds_nothing_stops_at_the_wire_limit(web):
    header, empty_blocks = gzip.compress(b"")[:10], b"\x00\x00\x00\xff\xff" * 10_000

    download = fetch_response(
        web, FakeResponse(itertools.chain([header], itertools.repeat(empty_blocks)), headers=GZIP)
    )

    assert (download.body, download.truncated) == (b"", True)


@pytest.mark.parametrize("encoding", ["gzip, gzip", "br", "deflate", "zstd"])
def test_stacked_and_unrequested_encodings_are_rejected(web, encoding):
    with pytest.raises(ReadFailed) as raised:
        fetch_response(web, FakeResponse(gzip.compress(gzip.compress(b"News")), headers={"Content-Encoding": encoding}))

    assert raised.value.outcome == "unsupported"


@pytest.mark.parametrize("body", [b"Not gzip", gzip.compress(b"News" * 100)[:-12]], ids=["wrong", "short"])
def test_damaged_gzip_is_not_passed_off_as_the_page(web, body):
    with pytest.raises(ReadFailed, match="damaged"):
        fetch_response(web, FakeResponse(body, headers=GZIP))


def serve_slow_body(web):
    return web.add_page("http://example.org/", FakeResponse(iter(lambda: web.closed.wait(0.02) or b"x", True)))


def block_dns_lookup(web):
    web.dns["example.org"] = lambda: web.closed.wait() and []
    return "http://example.org/"


def redirect_slowly(web):
    redirect = FakeResponse(status=302, headers={"Location": "/"})
    return web.add_page("http://example.org/", lambda request: time.sleep(0.1) or redirect)


@pytest.mark.parametrize(
    "create_slow_url",
    [serve_slow_body, block_dns_lookup, redirect_slowly, lambda web: web.add_hanging_page("http://example.org/")],
)
def test_one_deadline_spans_dns_to_last_byte(web, create_slow_url):
    with pytest.raises(ReadFailed) as raised:
        fetch(create_slow_url(web), Rules(), timeout=0.25)

    assert raised.value.outcome == "timed_out"


@pytest.mark.parametrize(
    ("scheme", "prefix"), [("http", b"HTTP/1.1 200 OK\r\nA: "), ("https", b"\x16\x03\x03\x3f\x00")]
)
def test_slow_headers_and_handshakes_meet_the_same_deadline(web, scheme, prefix):
    def send_slowly():
        with contextlib.suppress(OSError), listener.accept()[0] as connection:
            connection.send(prefix)
            while not web.closed.wait(0.02) and connection.send(b"x"):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=send_slowly, daemon=True).start()
        port = listener.getsockname()[1]
        web.expose_server(SimpleNamespace(host="127.0.0.1", port=port))

        with pytest.raises(ReadFailed) as raised:
            fetch(f"{scheme}://127.0.0.1:{port}/", Rules(("127.0.0.1",), (port,)), timeout=0.4)

    assert raised.value.outcome == "timed_out"
