import pytest
from hypothesis import given
from hypothesis import strategies as st

from assistant.citations.verification import verify_answer
from assistant.conversations.citation_markers import (
    escape_citation_markers,
    find_citation_markers,
    find_cited_numbers,
    replace_citation_markers,
)
from assistant.conversations.models import Source
from tests.assistant.sample_pages import FILLER, OPENING


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("A [1]. B[2][3]", [1, 2, 3]),
        ("A [1, 2] and [4-6] and [8–9]", [1, 2, 4, 5, 6, 8, 9]),
        ("A [[1]] 【2】 【3†source】 [^4] [Source 5] [6](https://example.org)", [1, 2, 3, 4, 5, 6]),
        ("a[0], [2024], [0, 1], [10-500], \\[1], [x], []", []),
        ("`a[1]` and ``b[2]`` but [3]", [3]),
        ("```py\na[1]\n```\nSee [2].\n\n    b[3]\n", [2]),
        ("- item\n    - nested [1]\n\n  ~~~\n  a[2]", [1]),
    ],
)
def test_markers_are_parsed_in_each_format_except_in_code(text, numbers):
    assert find_cited_numbers(text) == numbers


MARKDOWN_FRAGMENTS = st.lists(
    st.sampled_from(["[", "]", "1", "23", ",", "-", "`", "```", "\n", "\r", "    ", "【", "】", "a", ". ", "\\", "^"])
).map("".join)


@given(MARKDOWN_FRAGMENTS)
def test_markers_never_overlap_and_cover_only_themselves(fragments):
    text = f"A [1].\n\n{fragments}"
    markers = find_citation_markers(text)
    assert markers[0].source_numbers == (1,)
    assert replace_citation_markers(text, lambda marker: text[marker.start : marker.end]) == text
    assert all(text[marker.start] in "[【" and marker.source_numbers for marker in markers)


@given(MARKDOWN_FRAGMENTS.filter(lambda text: "`" not in text))
def test_escaped_text_has_no_marker(text):
    assert find_citation_markers(escape_citation_markers(text)) == []


SOURCES = {
    1: Source(n=1, title="Harbour news", passage=f"{FILLER} {OPENING}"),
    2: Source(n=2, title="Ferries", passage="Ferries leave every hour."),
}


@given(st.sampled_from([OPENING, f"{OPENING} [1]"]), MARKDOWN_FRAGMENTS)
def test_every_claim_lies_within_its_answer(first_sentence, fragments):
    """`first_sentence` is cited, or gets an automatic citation unless `fragments` has one, so there is a claim."""
    text = f"{first_sentence}\n\n{fragments}"
    verified_text, claims = verify_answer(text, SOURCES, auto_citation_sources=list(SOURCES.values()))
    assert claims
    assert all(0 <= claim.start < claim.end <= len(verified_text) for claim in claims)


def test_each_cited_sentence_is_checked_against_its_own_sources():
    text = (
        "1. The **bridge** cost 3,500,000 euros. [1]\n"
        "2. The harbour bridge cost 9 million euros [1]. Uncited words.\n"
        "3. The harbour bridge opened in May 2026 [2].\n"
        "4. Ferries leave every hour and the bridge opened in 2026 [2][1].\n"
        "5. Nobody knows [7]."
    )
    supported, changed, misplaced, multi_source, sourceless = verify_answer(text, SOURCES)[1]
    assert (supported.verdict, multi_source.verdict, sourceless.verdict) == ("found", "found", "not_checked")
    assert SOURCES[1].passage[slice(*supported.quotes["1"])] == OPENING
    assert changed.verdict != "found"
    assert "9 million" in " ".join(changed.missing)
    assert misplaced.verdict == "not_found"


def test_the_check_is_in_the_api(api):
    body = {"claim": "The bridge opened on 2026-05-04.", "passages": [FILLER, OPENING]}
    response = api.post("/check", json=body).json()
    assert (response["verdict"], response["quote"]) == ("found", OPENING)
    assert api.post("/check", json={"claim": "The bridge opened in 1990.", "passages": []}).json()["verdict"] != "found"
    assert api.post("/check", json={"claim": " ", "passages": [OPENING]}).status_code == 422
