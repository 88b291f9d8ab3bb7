import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.websearch.passages.test_chunking import MARKDOWN
from websearch.passages.chunking import join_passages, split_passages
from websearch.passages.ranking import rank_passages, select_passages

STORY = (
    "The harbour ferry will carry 400 passengers a day from the old quay to the island once the council has finished "
    "dredging the channel, the port's director told reporters on Monday."
)


def build_filler(subject, count=40):
    return "\n\n".join(f"Note {number} about {subject} says little of interest to anybody." for number in range(count))


def get_best_match(query, *texts):
    return rank_passages(query, [split_passages(text) for text in texts])[0]


def test_the_answer_is_found_on_any_page_and_at_any_depth():
    match = get_best_match(
        "How many passengers do the ferries carry?", build_filler("ferries"), f"{build_filler('buses')}\n\n{STORY}"
    )
    assert (match.page_index, match.passage.text) == (1, STORY)
    assert 0 < match.score <= 1


@pytest.mark.parametrize(
    ("query", "answer", "other"),
    [
        ("渡轮几点出发", "渡轮每天六点出发。", "公园里有很多花。"),
        ("เรือออกกี่โมง", "เรือออกจากท่าตอนหกโมง", "สวนมีดอกไม้มาก"),
        ("когда отходят паромы", "Паром отходит в шесть.", "В парке много цветов."),
        ("موعد العبارة", "تغادر السفينة والعبارة صباحا.", "في الحديقة زهور."),
        ("Versicherung", "Die Reiseversicherung zahlt.", "Im Park blühen Rosen."),
        ("cities", "The city is old.", "The park has roses."),
    ],
)
def test_ranking_works_in_any_script(query, answer, other):
    assert get_best_match(query, f"{other}\n\n{answer}").passage.text == answer


def test_a_short_word_does_not_match_inside_another():
    assert rank_passages("art", [split_passages("The party starts with an article.")]) == []


def test_a_heading_matches_for_its_passages():
    assert (
        get_best_match("refund", "## Fares\n\nAsk at the desk.\n\n## Refunds\n\nWrite to us.").passage.text
        == "Write to us."
    )


def test_adjacent_terms_outrank_distant_terms():
    padding = "Much else goes on along the shore in summer. " * 6
    apart, together = (
        f"{padding}Night falls. {padding}A ferry goes.",
        f"{padding}{padding}A night ferry goes. It falls.",
    )
    assert get_best_match("night ferry", apart, together).page_index == 1


def test_a_syndicated_copy_is_merged_unless_that_is_turned_off():
    pages = [split_passages(STORY), split_passages(f"PORTSIDE (Wire) — {STORY}")]
    assert len(rank_passages("ferry passengers", pages)) == 1
    assert len(rank_passages("ferry passengers", pages, dedupe=False)) == 2
    assert sum(map(len, select_passages("ferry passengers", pages, 5000))) == 1


@pytest.mark.parametrize("change", [("400", "900"), ("will carry", "will not carry")])
def test_copies_that_disagree_are_both_kept(change):
    assert len(rank_passages("ferry passengers", [split_passages(STORY), split_passages(STORY.replace(*change))])) == 2


def test_a_good_match_is_given_without_the_rest_of_the_page():
    page = split_passages(f"{build_filler('buses')}\n\n{STORY}\n\n{build_filler('trams')}")
    assert join_passages(select_passages("ferry passengers", [page], 5000)[0]) == f"[…]\n\n{STORY}"


@pytest.mark.parametrize("query", ["", "the of", "zeppelin"])
def test_when_nothing_matches_the_opening_is_given(query):
    text = build_filler("buses")
    selected = join_passages(select_passages(query, [split_passages(text)], 500)[0])
    assert text.startswith(selected)
    assert len(selected) > 400


def test_a_weak_match_comes_with_the_opening():
    page = split_passages(f"{build_filler('buses')}\n\n{STORY}")
    selected = select_passages("zeppelin hangar rental prices for Monday", [page], 600)[0]
    assert (selected[0].position, selected[-1].text) == (0, STORY)


def test_every_page_gets_a_share_and_the_best_gets_most():
    pages = [split_passages(build_filler(subject)) for subject in ("buses", "ferries", "trams")]
    buses, ferries, trams = (len(join_passages(selected)) for selected in select_passages("ferry", pages, 1800))
    assert min(buses, trams) > 200
    assert ferries > 1000


def test_a_passage_too_long_for_the_budget_gives_its_best_sentence():
    page = split_passages("Buses run all day long. " * 20 + "The ferry leaves at six. " + "Trams run at night. " * 20)
    selected = join_passages(select_passages("ferry", [page], 100)[0])
    assert "The ferry leaves at six." in selected
    assert selected.startswith("[…]")
    assert selected.endswith("[…]")


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(MARKDOWN, max_size=4), st.sampled_from(["", "ferry", "boat 港", "long ferry"]), st.integers(100, 4000))
def test_a_selection_fits_its_budget_and_quotes_its_pages(texts, query, budget):
    pages = [split_passages(text) for text in texts]
    selection = select_passages(query, pages, budget)
    assert sum(len(join_passages(selected)) for selected in selection) <= budget
    assert any(selection) == any(pages)
    for text, selected in zip(texts, selection, strict=True):
        assert all(text.startswith(passage.text, passage.start) for passage in selected)
        assert [passage.position for passage in selected] == sorted({passage.position for passage in selected})
