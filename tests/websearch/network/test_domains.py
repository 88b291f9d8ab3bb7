import pytest

from lense.core.errors import InvalidInputError
from websearch.errors import RequestRejectedError
from websearch.network.client import fetch
from websearch.network.domains import is_host_in_domains, parse_domain, parse_domains
from websearch.network.rules import Rules
from websearch.options import BLOCK_DOMAINS


@pytest.mark.parametrize(
    "text",
    [" Example.org. ", "https://Example.org/", "*.example.org", ".example.org", "http://*.example.org:80/a?b"],
)
def test_a_domain_may_be_typed_in_any_usual_way(text):
    assert parse_domain(text) == "example.org"


def test_a_list_may_use_commas_lines_and_international_names():
    text = "\ufeffexample.org, Bücher.de;\r\n\n*.EXAMPLE.org  .gov [2606:4700:0::1]"

    assert parse_domains(text) == ("example.org", "xn--bcher-kva.de", "gov", "2606:4700::1")
    assert parse_domains([text]) == parse_domains(text)


@pytest.mark.parametrize(
    "text",
    [
        "- a.org\n- b.org",
        " • a.org\r\n * b.org",
        "1. a.org\n2) b.org",
        "\ufeff# news, mostly\na.org # was c.org\nhttps://b.org/#top",
        "“a.org”, <https://b.org>",
    ],
)
def test_a_pasted_list_loses_its_bullets_comments_and_quotes(text):
    assert list(parse_domains(text)) == BLOCK_DOMAINS.field_type.parse_value(text) == ["a.org", "b.org"]


@pytest.mark.parametrize("text", ["93.184.216.0/24", "2606:4700::/32"])
def test_a_cidr_range_is_not_parsed_as_its_first_ip(text):
    with pytest.raises(InvalidInputError, match="range of addresses"):
        parse_domain(text)


@pytest.mark.parametrize("text", ["", "*", "https://", "exam*le.org", "a@example.org", "example..org", "!example.org"])
def test_what_is_not_a_domain_is_named(text):
    with pytest.raises(InvalidInputError, match="is not a domain"):
        parse_domain(text)


@pytest.mark.parametrize(
    ("host", "domain", "expected"),
    [
        ("example.org", "example.org", True),
        ("a.b.example.org", "example.org", True),
        ("example.org", "https://www.example.org/", True),
        ("xn--bcher-kva.de", "Bücher.de", True),
        ("93.184.216.1", "93.184.216.1", True),
        ("notexample.org", "example.org", False),
        ("example.org.example.net", "example.org", False),
        ("example.org", "news.example.org", False),
        ("other.gov.uk", "www.gov.uk", False),
    ],
)
def test_a_domain_covers_itself_and_its_subdomains(host, domain, expected):
    assert is_host_in_domains(host, [domain]) is expected


@pytest.mark.parametrize(
    ("rules", "setting"),
    [
        (Rules(block_domains=("*.Example.net",)), "web.block_domains"),
        (Rules(allow_domains=("https://example.org/",)), "web.allow_domains"),
        (Rules(allow_domains=("org", "net"), block_domains=("example.net",)), "web.block_domains"),
    ],
)
def test_domain_lists_hold_for_reads_and_redirects(web, rules, setting):
    listed_url = web.add_page("https://news.example.net/", "Elsewhere")

    for url in (listed_url, "https://NEWS.example.net./", web.add_redirect("https://example.org/out", listed_url)):
        with pytest.raises(RequestRejectedError, match=setting):
            fetch(url, rules, timeout=5)

    assert web.lookups == ["example.org"]
    assert fetch(listed_url, Rules(), timeout=5).body == b"Elsewhere"
