import re
from datetime import timedelta

import lxml.html
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from assistant.approvals.highlight import ConversationVocabulary, highlight_subject
from assistant.chat import conversation_list, urls
from assistant.conversations.models import Approval, Conversation, Message, Step
from tests.assistant.chat.factories import build_source, create_conversation
from tests.assistant.sample_pages import FILLER, NEWS, OPENING, PASTED, build_article
from tests.fakes.model import build_call

ANSWER = f"{OPENING[:-1]} [1]."
TIDES = {"url": "https://example.com/tides", "title": "Tide tables", "site": "example.com"}
POST_ROUTE_SUFFIXES = ("rename", "delete", "recheck", "edit", "regenerate", "retry", "quote", "stop", "show")


@pytest.fixture
def session(create_page_client, user):
    return create_page_client(user)


@pytest.fixture
def conversation(user):
    return create_conversation(user, ("When did it open?", ANSWER, build_source(), build_source(2, **TIDES)))


def parse_html(response):
    return lxml.html.fromstring(response.raise_for_status().text)


def test_every_route_is_a_404_for_another_users_ids(conversation, session, create_page_client, admin):
    ids = {"conversation_id": conversation.id, "message_id": conversation.leaf_id, "source_number": 1}
    ids["step_id"] = Step.objects.get().id
    routes = [route for route in urls.urlpatterns if route.pattern.converters]
    routes.sort(key=lambda route: "delete" in route.name)
    assert len(routes) > 15
    for client, expected in ((create_page_client(admin), True), (session, False)):
        for route in routes:
            path = reverse(route.name, kwargs={name: ids[name] for name in route.pattern.converters})
            is_post = route.name.endswith(POST_ROUTE_SUFFIXES)
            response = client.post(path, data={"text": "a", "title": "a"}) if is_post else client.get(path)
            assert (response.status_code == 404) == expected, route.name
            assert response.status_code < 500


def test_another_user_cannot_ask_in_approve_in_or_find_a_conversation(
    chat, model, sample_web, create_page_client, admin, session
):
    model.script = [
        build_call("web_search", query="tides"),
        build_call("web_read", url="https://made-up.example/"),
        "Done.",
    ]
    approval_form = {"approvals": chat.ask_question("tides")["approvals"][0]["id"], "verdict": "decline"}
    other_client = create_page_client(admin)
    assert other_client.post("/c/ask", data={"conversation": chat.id, "text": "hello"}).status_code == 404
    assert other_client.post("/c/settle", data=approval_form).status_code == 404
    assert chat.id not in other_client.get("/c/list?q=tides").text
    assert chat.id in session.get("/c/list?q=tides").text
    assert session.post("/c/settle", data=approval_form, headers={"X-CSRFToken": ""}).status_code == 403
    assert Approval.objects.get().state == "pending"
    assert session.post("/c/settle", data=approval_form).status_code == 204


@pytest.mark.parametrize(
    "fields", [{"text": " "}, {"web": "maybe"}, {"conversation": "x"}, {"attachments": "x"}, {"browser": "x"}]
)
def test_an_invalid_question_gets_an_error_message_and_stores_nothing(session, fields):
    response = session.post("/c/ask", data={"text": "hello", **fields}, headers={"HX-Request": "true"})
    assert (response.status_code, response.text[-1]) == (422, ".")
    assert not Conversation.objects.exists()


def test_cited_and_uncited_sources_are_listed_separately(conversation, session):
    page = parse_html(session.get(f"/c/{conversation.id}"))
    assert page.xpath("//*[@class='cited']//li/a/text()") == ["Harbour news"]
    [uncited_url] = page.xpath("//details[summary = 'Also looked at (1)']/@hx-get")
    assert parse_html(session.get(uncited_url)).xpath("//li/a/text()") == ["Tide tables"]
    assert "From the web" in page.text_content()


def test_an_answer_with_no_source_and_a_removed_source_say_so(user, session):
    removed = build_source(kind="archive", url="/documents/1", passage="", removed=True)
    conversation = create_conversation(user, ("Hello", "Hello."), ("When?", ANSWER, removed))
    first, second = parse_html(session.get(f"/c/{conversation.id}")).find_class("answer")
    assert "Used no source" in first.text_content()
    assert "[1] source removed" in second.text_content()
    assert second.find(".//a") is None


def test_a_stopped_answer_still_cites_an_earlier_source(user, session):
    conversation = create_conversation(user, ("When?", ANSWER, build_source()), ("Sure?", ANSWER))
    Message.objects.filter(pk=conversation.leaf_id).update(status="stopped", cited=[], claims=[])
    [stopped] = parse_html(session.get(f"/c/{conversation.id}")).find_class("stopped")
    assert stopped.find_class("chip")[0].get("href") == NEWS


def test_a_long_conversation_opens_in_as_many_queries_as_a_short_one(user, client):
    client.force_login(user)
    counts = []
    for length in (1, 60):
        conversation = create_conversation(
            user, *((f"Q{number}", f"Yes [{number}].", build_source(number)) for number in range(1, length + 1))
        )
        with CaptureQueriesContext(connection) as queries:
            page = lxml.html.fromstring(client.get(f"/c/{conversation.id}").content)
        counts.append(len(queries))
    assert counts[0] == counts[1] > 0
    questions = page.xpath("//*[@class='bubble']/text()")
    while next_urls := page.xpath("//*[@id='earlier']/@hx-get"):
        page = lxml.html.fromstring(client.get(next_urls[0]).content)
        questions = page.xpath("//*[@class='bubble']/text()") + questions
    assert questions == [f"Q{number}" for number in range(1, 61)]


def test_the_list_pages_through_every_conversation_once(user, session, conversation):
    now, count = timezone.now(), 2 * conversation_list.CONVERSATIONS_PER_PAGE + 5
    Conversation.objects.bulk_create(
        Conversation(
            owner=user, title=f"Chat {number}", leaf_id=conversation.leaf_id, updated=now - timedelta(days=number + 1)
        )
        for number in range(count)
    )
    titles, next_urls = [], ["/c/list"]
    while next_urls:
        page = parse_html(session.get(next_urls[0]))
        titles, next_urls = titles + page.xpath("//bdi/text()"), page.xpath("//button/@hx-get")
    assert titles == ["Harbour", *(f"Chat {number}" for number in range(count))]


@pytest.mark.parametrize(
    ("search", "expected"),
    [(" ÉCLAIR ", True), ("МОСТ", True), ("recipe éclair", True), ("港", True), ("%", False), ("éclair tram", False)],
)
def test_search_finds_titles_and_text_in_any_case(user, search, expected):
    create_conversation(user, ("Где мост? 港口", "An éclair."), title="A Recipe")
    assert bool(conversation_list.load_conversation_page(user, search).rows) == expected


def test_copied_text_lists_each_source_url(conversation, session):
    assert session.get(f"/m/{conversation.leaf_id}/text").text == (
        f"{ANSWER}\n\nSources:\n[1] Harbour news – {NEWS}\n\nAlso looked at:\n[2] Tide tables – {TIDES['url']}"
    )


def test_page_and_exports_agree_on_numbers_and_keep_invented_links_inert(user, session):
    answer = f"{OPENING[:-1]} [3]. See ![it](https://made-up.example/a.png)."
    conversation = create_conversation(
        user, ("When?", answer, build_source(2, **TIDES), build_source(3)), title='Häfen "1"/2'
    )
    response = session.get(f"/c/{conversation.id}/export.md")
    assert response.headers["Content-Disposition"].endswith("h%C3%A4fen-12.md")
    assert "euros [^3]. See it (`https://made-up.example/a.png`)." in response.text
    assert re.search(rf"\[\^3\]: Harbour news, <{NEWS}> \(read, \d+ \w+ \d{{4}}\)\. “{OPENING}”", response.text)
    exported = session.get(f"/c/{conversation.id}/export.json").json()["messages"][1]
    assert [(item["n"], item["cited"]) for item in exported["sources"]] == [(2, False), (3, True)]
    print_page = parse_html(session.get(f"/c/{conversation.id}/print"))
    printed = {item.get("value"): item.text_content() for item in print_page.iter("li")}
    assert NEWS in printed["3"]
    assert f"{TIDES['url']} (not cited" in printed["2"]


def test_recheck_says_same_changed_or_gone(conversation, session, web, search):
    def get_recheck_outcome():
        return parse_html(session.post(f"/c/{conversation.id}/recheck/1")).find_class("badge")[0].text

    web.add_page(
        NEWS, build_article("Harbour news", "An update was added at the top of this page today.", OPENING, FILLER)
    )
    assert get_recheck_outcome() == "Same"
    web.add_page(NEWS, build_article("Harbour news", OPENING.replace("3.5", "4.5"), FILLER))
    assert get_recheck_outcome() == "Changed"
    web.add_redirect(NEWS, "/nowhere")
    assert get_recheck_outcome() == "Gone"


@pytest.mark.parametrize("obstacle", ["hosted", "web off", "forbidden"])
def test_recheck_sends_nothing_when_it_may_not(conversation, session, web, search, configure, obstacle):
    web.add_page(NEWS, build_article("Harbour news", OPENING, FILLER))
    conversation.sources.update(depth="hosted" if obstacle == "hosted" else "read")
    configure({"web.enabled": obstacle != "web off"})
    Conversation.objects.update(web_forbidden_by="Board" if obstacle == "forbidden" else "")
    assert session.post(f"/c/{conversation.id}/recheck/1").is_client_error
    assert web.lookups == []


def test_search_suggestions_are_shown_only_in_a_sandboxed_frame(conversation, session):
    Message.objects.filter(pk=conversation.leaf_id).update(search_suggestions="<style>a{}</style><a>harbour-canary</a>")
    page = session.get(f"/c/{conversation.id}")
    frame = parse_html(page).find(".//iframe")
    assert "harbour-canary" not in page.text
    assert frame.get("sandbox") == "allow-popups allow-popups-to-escape-sandbox"
    frame_response = session.get(frame.get("src"))
    assert "harbour-canary" in frame_response.text
    assert re.fullmatch(
        "default-src 'none';.* sandbox [^;]*; frame-ancestors 'self'", frame_response.headers["Content-Security-Policy"]
    )


def test_the_model_picker_appears_only_with_several_models(session, model, request):
    assert not parse_html(session.get("/")).xpath("//select[@name='model']")
    request.getfixturevalue("second_model")
    assert len(parse_html(session.get("/")).xpath("//select[@name='model']/option")) == 2


def test_only_admins_get_links_to_connect_a_model_and_the_web(session, create_page_client, admin):
    links = "//*[@class='setup']//a/@href"
    assert parse_html(create_page_client(admin).get("/")).xpath(links) == ["/settings/ai", "/settings/web"]
    page = parse_html(session.get("/"))
    assert not page.xpath(links)
    assert "An admin can turn it on" in page.text_content()


def test_the_card_shows_the_whole_subject_its_origins_and_direction_controls(user):
    secret = build_source(2, kind="archive", private=True, passage="Das Büro in Zagreb.")
    conversation = create_conversation(user, ("harbour bridge", "Yes.", build_source(), secret), (PASTED, "Yes."))
    vocabulary = ConversationVocabulary.load_for_conversation(conversation.id)

    def get_highlights(subject):
        spans = highlight_subject(subject, vocabulary)
        assert "".join(span.text for span in spans) == subject.replace("\u202e", "U+202E")
        return [(span.text, span.type) for span in spans if span.type]

    assert get_highlights("harbour Gulls canaryword \u202enew-ish")[:3] == [
        *(("Gulls", "page"), ("canaryword", "private"), ("U+202E", "unseen"))
    ]
    assert get_highlights("https://zagreb.example/a%20B%C3%BCro") == [
        *(("https://", "host"), ("zagreb", "private"), (".example", "host"), ("B%C3%BCro", "private"))
    ]


@pytest.mark.parametrize(
    ("heading", "expected_prefix"),
    [("Harbour news", ""), ("Harbour news › Roads", "Roads\n\n"), ("Roads", "Roads\n\n")],
)
def test_the_passage_card_does_not_repeat_its_title(user, session, heading, expected_prefix):
    page = build_source(title="Harbour news | The Gazette", passage=f"## {heading}\n\n{OPENING}")
    conversation = create_conversation(user, ("When?", ANSWER, page))
    for query in ("", f"?at={ANSWER.index('[')}"):
        card = parse_html(session.get(f"/m/{conversation.leaf_id}/passage/1{query}"))
        assert card.find(".//blockquote").text_content() == expected_prefix + OPENING


def test_only_an_admin_is_offered_a_test_of_the_model_and_only_until_it_has_had_one(
    model, session, create_page_client, admin
):
    form_xpath, admin_client = "//form[button = 'Test the model']", create_page_client(admin)
    assert not parse_html(session.get("/")).xpath(form_xpath)
    [form] = parse_html(admin_client.get("/")).xpath(form_xpath)
    model.respond = lambda request: "Hello."
    assert "It does not call tools" in admin_client.post(form.action, data=dict(form.fields)).text
    assert not parse_html(admin_client.get("/")).xpath(form_xpath)


def test_requests_that_wait_for_different_reasons_each_have_their_own(chat, model, sample_web, session):
    model.script = [
        [build_call("web_search", query="canaryword tolls"), build_call("web_read", url="https://made-up.example/")]
    ]
    chat.ask_question(PASTED)
    reasons = parse_html(session.get(f"/c/{chat.id}")).xpath("//*[@class='request']/*[@class='hint']/text()")
    assert sorted(reasons) == sorted(Approval.objects.values_list("reason", flat=True))
    assert len(set(reasons)) == 2


def test_a_new_chat_starts_with_the_web_choice_made_on_the_page_and_not_a_scripts(session, chat, sample_web):
    session.post("/c/ask", data={"text": "hello", "web": "never"})
    chat.ask_question("harbour", web="always")
    assert parse_html(session.get("/")).xpath("//select[@name='web']/option[@selected]/@value") == ["never"]
