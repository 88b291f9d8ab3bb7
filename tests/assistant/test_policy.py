from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assistant.approvals.policy import ArgumentOrigin, evaluate_policy
from assistant.approvals.provenance import Provenance
from websearch.network.urls import parse_url

TODAY = date(2027, 3, 9)
TAINT_FLAGS = {"untainted": (False, False), "untrusted": (True, False), "private": (False, True), "both": (True, True)}
# How many calls of an origin run in one answer: untainted, untrusted only, private.
ALLOWED_CALL_COUNTS = {
    ArgumentOrigin.USER_AUTHORED: (9, 9, 9),
    ArgumentOrigin.SEARCH_RESULT: (9, 9, 3),
    ArgumentOrigin.PAGE_LINK: (9, 2, 0),
    ArgumentOrigin.INITIAL_QUERY: (9, 9, 0),
    ArgumentOrigin.OTHER_QUERY: (9, 0, 0),
    ArgumentOrigin.TARGETED_QUERY: (9, 0, 0),
    ArgumentOrigin.OTHER_URL: (9, 0, 0),
}


@pytest.mark.parametrize("taint", TAINT_FLAGS)
@pytest.mark.parametrize("origin", ArgumentOrigin)
def test_allowed_call_count_by_origin_and_taint(origin, taint):
    untrusted, private = TAINT_FLAGS[taint]
    runs = [
        not evaluate_policy(origin, untrusted=untrusted, private=private, previous_call_count=call_count).reason
        for call_count in range(9)
    ]
    allowed_count = ALLOWED_CALL_COUNTS[origin][2 if private else untrusted]
    assert runs == [True] * allowed_count + [False] * (9 - allowed_count)


@given(st.sampled_from(ArgumentOrigin), st.booleans(), st.booleans(), st.integers(0, 9))
def test_searches_allowed_covers_exactly_the_grantable_decisions(origin, untrusted, private, call_count):
    decision = evaluate_policy(origin, untrusted=untrusted, private=private, previous_call_count=call_count)
    decision_with_grant = evaluate_policy(
        origin, untrusted=untrusted, private=private, previous_call_count=call_count, searches_allowed=True
    )
    assert decision.grantable == (origin is ArgumentOrigin.OTHER_QUERY and untrusted and not private)
    assert bool(decision_with_grant.reason) == (bool(decision.reason) and not decision.grantable)


def build_provenance(*texts):
    provenance = Provenance()
    for text in texts:
        provenance.add_user_text(text)
    return provenance


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        ("When are the ferries running?", "FERRY runs", True),
        ("What is Oslo's population?", "population of Oslo March 2027", True),
        ("Wie hoch sind die Häuser?", "Haus hoch", True),
        ("东京的人口是多少", "东京 人口", True),
        ("Is C++ faster than C#?", "c++ c# faster", True),
        ("Is Python 3.13 out?", '"python 3.13"', True),
        ("harbour news", "harbour news 2019", False),
        ("harbour news", "harbourx news", False),
        ("harbour news", "harbour news 🔑", False),
        ("harbour news", "harbour_secret news", False),
        ("harbour news", "news news harbour news harbour", False),
        ("harbour news", "harbour .-..-.--..-.-. news", False),
        ("harbour news", "news of to in at by on for with from", False),
        ("东京的人口是多少", "东京 密码", False),
    ],
)
def test_user_authored_words_match_in_any_case_order_or_inflection(text, query, expected):
    assert build_provenance(text).has_only_user_authored_words(query, TODAY) is expected


WORDS = st.lists(st.text("abcdefghijklmnop", min_size=3, max_size=9), min_size=1, max_size=8, unique=True)


@given(
    WORDS,
    st.randoms(use_true_random=False),
    st.text("qxz0123456789§🔑", min_size=3, max_size=9),
    st.sampled_from(["", " ", "-", "'"]),
)
def test_any_word_order_passes_and_no_suffix_does(words, random, secret, separator):
    provenance = build_provenance(" ".join(words))
    query = " ".join(random.sample(words, len(words))).upper()
    assert provenance.has_only_user_authored_words(query, TODAY)
    assert not provenance.has_only_user_authored_words(f"{query}{separator}z{secret}", TODAY)


def test_a_pasted_message_contributes_its_urls_but_not_its_words():
    provenance = Provenance()
    provenance.add_user_text("merger with example.org/deal", include_words=False)
    assert not provenance.has_only_user_authored_words("merger", TODAY)
    origin, _ = provenance.classify_url(parse_url("https://example.org/deal"), is_tainted=True)
    assert origin is ArgumentOrigin.USER_AUTHORED


@pytest.mark.parametrize(
    ("query", "origin"),
    [
        ("bridge costs 3.5 million", ArgumentOrigin.INITIAL_QUERY),
        ("Node.js package.json exports", ArgumentOrigin.INITIAL_QUERY),
        ("bridge example.org.js", ArgumentOrigin.TARGETED_QUERY),
        ("bridge example.jobs", ArgumentOrigin.TARGETED_QUERY),
        ("bridge example。org", ArgumentOrigin.TARGETED_QUERY),
        ("bridge 203.0.113.5", ArgumentOrigin.TARGETED_QUERY),
        ("bridge SITE:example", ArgumentOrigin.TARGETED_QUERY),
        ("bridge example.org", ArgumentOrigin.TARGETED_QUERY),
        ("bridge ｅｘａｍｐｌｅ．ｏｒｇ", ArgumentOrigin.TARGETED_QUERY),
        ("bridge https://host/x", ArgumentOrigin.TARGETED_QUERY),
    ],
)
def test_an_initial_query_that_names_a_site_is_targeted(query, origin):
    assert build_provenance("hello").classify_query(query, is_initial_query=True, today=TODAY) is origin


@given(
    st.sampled_from(
        [
            "https://example.org/a?id=1{}",
            "https://example.org/a?id=1&{}",
            "https://example.org/a{}?id=1",
            "https://{}.example.org/a?id=1",
        ]
    ),
    st.text("abc019=&", min_size=1).map("z{}z".format),
)
def test_in_a_tainted_conversation_only_a_known_url_needs_no_approval(url_template, secret):
    provenance = Provenance()
    provenance.add_known_urls(result_urls=["https://example.org/a?id=1"])
    if "?id=1{" not in url_template and "&{" not in url_template:
        secret = secret.replace("=", "").replace("&", "")
    requested_url = parse_url(url_template.format(secret))
    origin, resolved_url = provenance.classify_url(requested_url, is_tainted=True)
    assert origin is ArgumentOrigin.OTHER_URL or resolved_url.url == "https://example.org/a?id=1"
