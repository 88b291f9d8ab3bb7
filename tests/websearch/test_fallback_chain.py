import pytest

from tests.executables import require_program
from tests.fakes.model import Fail
from tests.fakes.server import FakeResponse
from tests.websearch.pages import FILLER, build_article, build_pdf
from websearch.errors import ReadFailed, RequestRejectedError
from websearch.rendering.browser import RenderedPage

URL = "http://example.org/page"
FACT = "The night ferry to the islands costs 42 crowns."
APP = f"""<title>App</title><div id=root></div>
<script>root.innerHTML = "<article><p>{" ".join(FILLER)}</p><p>" + "{FACT}" + "</p></article>"</script>"""


@pytest.fixture
def fetch_content(lense, load_gateway, search, web):
    def fetch_page(content, **options):
        return lense.run_coroutine(load_gateway().fetch_page(web.add_page(URL, content), **options))

    return fetch_page


@pytest.fixture
def vision_model(model, configure):
    configure({"web.vision": True, "ai.vision_model": "main"})
    return model


@pytest.fixture
def rendered_urls(monkeypatch, configure):
    """The URLs passed to a fake renderer, which returns a blank page."""
    urls = []
    blank_page = RenderedPage(URL, "<canvas></canvas>", b"\x89PNG")
    monkeypatch.setattr("websearch.tasks.render_page", lambda url, rules, **options: urls.append(url) or blank_page)
    configure({"web.render": True})
    return urls


def test_a_page_comes_with_its_title_site_and_fifty_links_at_most(fetch_content):
    links = " ".join(f'<a href="/{number}">timetable {number}</a>' for number in range(80))
    page = fetch_content(build_article("Ferries", FACT).replace("</body>", f"<nav>{links}</nav></body>"))
    assert (page.title, page.site, page.method, page.truncated) == ("Ferries", "example.org", "http", False)
    assert FACT in page.text
    assert len(page.links) == 50


def test_find_keeps_the_paragraphs_that_matter(fetch_content):
    page = fetch_content(build_article("Town", FACT), find="ferry cost")
    assert ([passage.text for passage in page.passages], page.truncated) == ([FACT], True)


def test_text_past_read_chars_is_flagged_as_truncated(fetch_content, configure):
    configure({"web.read_chars": 1000})
    page = fetch_content(build_article("Minutes", *(f"Item {number}. {FILLER[0]}" for number in range(100))))
    assert (page.truncated, "Item 0." in page.text) == (True, True)
    assert 700 < len(page.text) <= 1000


def test_a_pdfs_passages_know_their_page(fetch_content):
    page = fetch_content(build_pdf(FILLER[0], FILLER[1], FACT), find="ferry")
    assert (page.method, [(passage.page, passage.text) for passage in page.passages]) == ("pdf", [(3, FACT)])


def build_refresh_page(target):
    return f'<html><head><meta http-equiv="refresh" content="0; url={target}"></head></html>'


@pytest.mark.parametrize(
    "build_page", [build_refresh_page, '<html><frameset><frame src="{}"></frameset></html>'.format]
)
def test_a_meta_refresh_or_a_frame_is_followed_under_the_network_rules(fetch_content, web, configure, build_page):
    target = web.add_page("http://other.example.net/", build_article("Moved", FACT))
    page = fetch_content(build_page(target))
    assert (page.requested_url, page.url) == (URL, target)
    configure({"web.block_domains": "example.net"})
    with pytest.raises(RequestRejectedError):
        fetch_content(build_page(target))
    assert web.urls.count("other.example.net/") == 1


def test_a_refresh_loop_ends(fetch_content, web):
    web.add_page("http://example.org/back", build_refresh_page(URL))
    with pytest.raises(ReadFailed, match="more than 3 times"):
        fetch_content(build_refresh_page("/back"))


@pytest.mark.parametrize(("method", "setting"), [("browse", "web.render"), ("vision", "web.vision")])
def test_a_method_that_is_switched_off_is_rejected_by_its_setting(fetch_content, web, method, setting):
    with pytest.raises(RequestRejectedError, match=setting):
        fetch_content(APP, method=method)
    assert web.lookups == []


@pytest.mark.parametrize(("content", "setting"), [(APP, "web.render"), (build_pdf("", ""), "web.vision")])
def test_a_page_that_needs_a_further_step_names_its_setting(fetch_content, content, setting):
    with pytest.raises(ReadFailed, match=setting):
        fetch_content(content)


def test_a_nearly_empty_page_is_opened_in_chromium(fetch_content, configure):
    configure({"web.render": True, "web.chromium": require_program("chromium")})
    page = fetch_content(APP)
    assert (page.method, FACT in page.text, len(page.notes)) == ("browse", True, 1)


def test_chromium_is_not_used_after_a_rejection_a_block_or_a_good_read(fetch_content, rendered_urls, configure):
    configure({"web.block_domains": "example.net"})
    for method in ("auto", "browse"):
        with pytest.raises(RequestRejectedError):
            fetch_content(FakeResponse("", 302, {"Location": "http://example.net/"}), method=method)
    with pytest.raises(ReadFailed):
        fetch_content(FakeResponse(APP, 403))
    with pytest.raises(ReadFailed):
        fetch_content(APP, method="http")
    fetch_content(build_article("Ferries", FACT))
    assert rendered_urls == []


def test_a_page_that_stays_empty_is_transcribed_and_each_step_says_why(
    fetch_content, rendered_urls, vision_model, get_ledger_rows
):
    vision_model.script = [f"<think>It is a poster.</think>{FACT}"]
    page = fetch_content(APP)
    assert (page.method, page.title, page.text) == ("vision", "Transcribed by a vision model", FACT)
    assert page.notes[1] == "In Chromium the page has almost no text."
    assert "data:image/png;base64," in vision_model.prompt
    assert get_ledger_rows("action", "outcome") == [("model.call", "ok"), ("web.read", "ok")]


def test_only_the_first_pages_of_a_scan_are_transcribed(fetch_content, vision_model):
    vision_model.respond = lambda request: FACT
    page = fetch_content(build_pdf(*[""] * 6))
    assert ([passage.page for passage in page.passages], page.truncated) == ([1, 2, 3], True)


@pytest.mark.parametrize("response", ["NO TEXT", Fail(400)])
def test_a_transcription_that_gives_nothing_is_a_failed_read(fetch_content, vision_model, response):
    vision_model.respond = lambda request: response
    with pytest.raises(ReadFailed, match="vision model"):
        fetch_content(build_pdf(""))


def test_vision_without_a_model_names_the_setting(fetch_content, configure):
    configure({"web.vision": True})
    with pytest.raises(ReadFailed, match=r"ai\.vision_model"):
        fetch_content(build_pdf(""))
