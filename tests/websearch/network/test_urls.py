from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from websearch.errors import RequestRejectedError
from websearch.network.client import fetch
from websearch.network.rules import Rules
from websearch.network.urls import find_urls, parse_url


@pytest.mark.parametrize(
    ("text", "url"),
    [
        (" HTTPS://Example.ORG.:443\n", "https://example.org/"),
        ("example.org/a?b=c#d", "https://example.org/a?b=c"),
        ("example.org:8443", "https://example.org:8443/"),
        ("http://example.org:/?", "http://example.org/"),
        ("https://Bücher.example/ü b?q=ü", "https://xn--bcher-kva.example/%C3%BC%20b?q=%C3%BC"),
        ("https://faß.de/%c3%bc", "https://xn--fa-hia.de/%C3%BC"),
        ("https://ｅｘａｍｐｌｅ。org", "https://example.org/"),
        ("https://my_blog.example.org/a/./b/%2e%2E/c//d/..", "https://my_blog.example.org/a/c//"),
        ("https://example.org/@me?to=a@b", "https://example.org/@me?to=a@b"),
        ("http://[2606:4700:0::1]:80/", "http://[2606:4700::1]/"),
    ],
)
def test_a_url_is_normalised(text, url):
    assert parse_url(text).url == url


@pytest.mark.parametrize(
    "host",
    ["2130706433", "0x7f000001", "0177.0.0.1", "127.1", "0x7F.0.1", "127.0.0.1.", "①②⑦.0.0.1", "１２７。0。0。1"],
)
def test_numeric_hosts_are_parsed_as_an_ip(host):
    assert parse_url(f"http://{host}/").host == "127.0.0.1"


def test_a_url_keeps_its_parts():
    parsed_url = parse_url("https://www.example.org/a?b=1#page=2")

    assert (parsed_url.site, parsed_url.port, parsed_url.path, parsed_url.query) == ("example.org", 443, "/a", "b=1")
    assert parsed_url.fragment == "page=2"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "news",
        "/news",
        "//example.org",
        "https:example.org",
        "https:///example.org",
        "ftp://example.org/",
        "file:///notes.txt",
        "javascript:alert(1)",
        "mailto:a@example.org",
        "a@example.org",
        "https://user:secret@example.org/",
        "https://example.org\\@example.net/",
        "https://example.org/a\\b",
        "https://example.org/a\r\nHost: example.net",
        "https://exam\tple.org/",
        "https://example.org/\x00",
        "https://example.org/\ud800",
        "https://example .org/",
        "https://example..org/",
        "https://example.org／@example.net/",
        "https://%65xample.org/",
        "https://example.org:0/",
        "https://example.org:65536/",
        "https://example.org:８０/",
        "https://[example.org]/",
        "https://[fe80::1%25eth0]/",
        "https://1.2.3.4.5/",
        "https://256.0.0.1/",
        "https://4294967297/",
        pytest.param(f"https://{'a' * 64}.org/", id="long label"),
        pytest.param(f"https://example.org/{'a' * 9000}", id="long path"),
    ],
)
def test_malformed_urls_never_connect(web, text):
    with pytest.raises(RequestRejectedError):
        fetch(text, Rules(), timeout=5)

    assert web.lookups == web.connections == []


URL_TOKENS = [*"/.:@?#[]%\\ -ß。", "..", "%2e", "example.org", "0x7f", "1", "::", "xn--"]
URL_FRAGMENTS = st.sampled_from(URL_TOKENS) | st.text(max_size=2)
URL_LIKE_TEXT = st.builds(
    lambda start, fragments: start + "".join(fragments),
    st.sampled_from(["", "http://", "https://example.org", "https://example.org/"]),
    st.lists(URL_FRAGMENTS, max_size=8),
)


@given(URL_LIKE_TEXT)
def test_any_text_is_rejected_or_means_the_same_to_another_parser(text):
    try:
        parsed_url = parse_url(text)
    except RequestRejectedError:
        return
    assert parsed_url.url.isascii()
    assert urlsplit(parsed_url.url).hostname == parsed_url.host
    assert parse_url(parsed_url.url) == parsed_url


@given(st.lists(URL_LIKE_TEXT, max_size=3).map(" ".join))
def test_whatever_is_found_in_text_is_a_valid_url(text):
    urls = find_urls(f"https://example.net/first {text} https://example.net/last")

    assert (urls[0].url, urls[-1].url) == ("https://example.net/first", "https://example.net/last")
    assert all(parse_url(parsed_url.url) == parsed_url for parsed_url in urls)


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("Read https://example.org/a, then example.net/b.", ["example.org/a", "example.net/b"]),
        ("What is on Example.org? And www.example.md!", ["example.org/", "www.example.md/"]),
        ("(see https://example.org/wiki/Mercury_(planet))", ["example.org/wiki/Mercury_(planet)"]),
        ("[https://example.org/a](https://example.org/b)", ["example.org/a", "example.org/b"]),
        ("“https://example.org/a” or <https://example.org/a#b>", ["example.org/a"]),
        ("https://example.org/a,https://example.org/b", ["example.org/a", "example.org/b"]),
        ("请看example.org/a。还有bbc.co.uk上的", ["example.org/a", "bbc.co.uk/"]),
        ("bücher.de und example.org:8443/x", ["xn--bcher-kva.de/", "example.org:8443/x"]),
        ("https://example.org/?next=https://example.net/", ["example.org/?next=https://example.net/"]),
        ("Mail first.me@example.org about notes.md, plan.pdf and src/app.io, e.g. at 3.30", []),
        ("I went home.It rained", []),
        ("ftp://example.org/a and https://user@example.org/ and console.info(x)", []),
    ],
)
def test_urls_are_found_as_users_type_them(sentence, expected):
    assert [parsed_url.authority + parsed_url.target for parsed_url in find_urls(sentence)] == expected
