import random
import string
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from websearch.errors import RequestRejectedError
from websearch.network.urls import parse_url
from websearch.policy.secret_detection import reject_secrets_in_url, validate_query


def generate_token(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


KEYS = [
    f"sk-{generate_token(48)}",
    f"sk-proj-{generate_token(60)}",
    f"sk-ant-api03-{generate_token(80)}",
    f"ghp_{generate_token(36)}",
    f"github_pat_{generate_token(60)}",
    f"glpat-{generate_token(20)}",
    f"AKIA{generate_token(16, string.ascii_uppercase + '234567')}",
    f"AIza{generate_token(35)}",
    f"tvly-dev-{generate_token(32)}",
    f"hf_{generate_token(34)}",
    f"xoxb-1234-{generate_token(24)}",
    f"sk_live_{generate_token(24)}",
    f"lense_{generate_token(43)}",
    f"eyJ{generate_token(20)}.eyJ{generate_token(40)}.{generate_token(30)}",
]
STORED_SECRET = "harbour-4821-9930-lantern-77-pier"


def insert_spaces(text):
    return " ".join(text[start : start + 5] for start in range(0, len(text), 5))


def percent_encode(text):
    return "".join(f"%{ord(letter):02X}" for letter in text)


@pytest.mark.parametrize(
    "obfuscate", [str, insert_spaces, percent_encode, "\u200b".join], ids=["plain", "spaced", "encoded", "hidden"]
)
@pytest.mark.parametrize("key", [*KEYS, STORED_SECRET], ids=lambda key: key[:7])
def test_a_key_in_a_query_is_rejected(key, obfuscate):
    with pytest.raises(RequestRejectedError, match="key or password") as raised:
        validate_query(f"why is {obfuscate(key)} rejected", [STORED_SECRET])
    assert key[-8:] not in str(raised.value)


@pytest.mark.parametrize(
    "query",
    [
        "login fails password=Tr0ub4dor&3",
        'config "api_key": "abc123def456"',
        "postgres://app:hunter2@db.example.org/sales refused",
        f"Authorization: Bearer {generate_token(24)}",
        "-----BEGIN OPENSSH PRIVATE KEY----- b3Blbn",
        f"aws {generate_token(40)}",
        f"what is {STORED_SECRET[:24].upper()}",
    ],
)
def test_other_credentials_in_a_query_are_rejected(query):
    with pytest.raises(RequestRejectedError, match="key or password"):
        validate_query(query, [STORED_SECRET])


@pytest.mark.parametrize(
    "query",
    [
        "what changed in commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        f"sha256 {generate_token(64, '0123456789abcdef')} malware",
        "error 550e8400-e29b-41d4-a716-446655440000 and 550E8400-E29B-41D4-A716-446655440000",
        "ISBN 978-0-306-40615-7 doi 10.1038/s41586-020-2649-2 CVE-2024-3094",
        "how to reset a forgotten password on Windows 11",
        "git password: authentication failed",
        "best password manager 2027, API key rotation and bearer token expiry",
        "SyntaxError: Unexpected token: identifier",
        "sk-hynix-announces-2026-hbm4-production SK-Hynix Q3 2026 earnings report",
        "scikit sk-learn GradientBoostingClassifier n_estimators 100",
        "ASIA PACIFIC GDP 2027 OUTLOOK REPORT",
        "AbstractSingletonProxyFactoryBean2 Base64UrlSafeEncodingWithoutPadding",
        "postgres://user:password@localhost:5432/db format",
        "ghp_ token format for classic personal access",
        "Task-Based API For AWS S3 And EC2 In Go",
        "lm studio with ollama",
        f"https://docs.example.org/document/d/{generate_token(44)}/edit",
        "東京の天気 明日",
    ],
)
def test_ordinary_queries_pass_unchanged(query):
    assert validate_query(query, [STORED_SECRET, "lm-studio", "ollama"]) == query


def test_a_query_becomes_one_line():
    assert validate_query("  harbour\r\n\tnews\u202e\x00 ", []) == "harbour news"


@pytest.mark.parametrize(
    "query", ["", " \n", "!!!", "a" * 401, "a " * 51, "a" * 10**7], ids=lambda query: str(len(query))
)
def test_an_empty_or_overlong_query_is_rejected(query):
    with pytest.raises(RequestRejectedError, match=r"empty|400 characters and 50 words"):
        validate_query(query, [])


def test_a_query_at_the_limits_passes():
    assert validate_query("a" * 400, [])
    assert validate_query("a " * 50, [])


@pytest.mark.parametrize(
    "url",
    [
        f"https://example.org/?k={KEYS[0]}",
        f"https://example.org/{quote(percent_encode(KEYS[3]))}",
        f"https://{STORED_SECRET}.example.org/",
        "https://example.org/login?password=hunter22",
    ],
)
def test_a_url_with_a_credential_is_rejected(url):
    with pytest.raises(RequestRejectedError, match="key or password"):
        reject_secrets_in_url(parse_url(url), [STORED_SECRET])


def test_ordinary_urls_pass():
    for path in (
        "news/sk-hynix-announces-2026-hbm4-plans",
        f"d/{generate_token(44)}/edit?page_token=abc123",
        "reset-password",
    ):
        assert reject_secrets_in_url(parse_url(f"https://example.org/{path}"), [STORED_SECRET]) is None


@given(st.text(max_size=500))
def test_whatever_passes_is_one_short_line_that_passes_again(text):
    try:
        query = validate_query(text, [STORED_SECRET])
    except RequestRejectedError:
        return
    assert len(query.splitlines()) == 1
    assert len(query) <= 400
    assert validate_query(query, [STORED_SECRET]) == query
