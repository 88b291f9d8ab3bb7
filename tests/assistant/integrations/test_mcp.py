import json
import threading

import httpx
import pytest
from django.core.cache import cache

from assistant.conversations.models import Conversation, Message
from assistant.tools.registry import TOOLS
from lense.accounts.models import Token
from lense.views.account import SCOPE_PRESETS
from tests.assistant.integrations.clients import CANARY, LEASE, Agent
from tests.assistant.sample_pages import NEWS, OPENING, PAGES
from tests.fakes.model import Say, build_call
from tests.servers import wait_until

ACCEPT = {"Accept": "application/json, text/event-stream"}
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
TAINT_MESSAGE = "has been given text from your documents"


def post_mcp(agent, body=PING, **headers):
    return httpx.post(f"{agent.url}/mcp", json=body, headers=ACCEPT | agent.headers | headers, verify=False)


def post_rest(agent, path, **body):
    return httpx.post(f"{agent.url}/api/v1{path}", json=body, headers=agent.headers, verify=False)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_agent_searches_reads_and_gathers_through_the_gateway(create_agent, sample_web, api, mode):
    agent = create_agent("web", mode=mode)
    result = agent.call("web_search", query="harbour bridge")
    assert f"[1] Harbour news\n{NEWS} (read)" in result
    assert f"> {OPENING}" in result
    assert OPENING in agent.call("web_read", url=NEWS, find="bridge")
    assert OPENING in json.loads(agent.call("gather", claim="The bridge opened in May"))["evidence"][0]["snippet"]
    rows = api.get("/activity").json()["items"]
    assert {(row["action"], row["via"]) for row in rows if "web." in row["action"]} == {
        ("web.search", "mcp"),
        ("web.read", "mcp"),
    }


def test_tools_are_chats_own_and_listed_by_scope(create_agent):
    tools = create_agent("web", "ask", "archive").tools
    assert list(tools) == ["web_search", "web_read", "archive_search", "gather", "ask"]
    for name in tools.keys() & TOOLS.keys():
        assert tools[name].input_schema == TOOLS[name].spec.parameters
        assert tools[name].description == TOOLS[name].description
    assert "$ref" not in json.dumps([tool.input_schema for tool in tools.values()])
    assert list(create_agent(*SCOPE_PRESETS["mcp"]).tools) == ["web_search", "web_read", "gather", "ask"]
    assert list(create_agent("archive").tools) == ["archive_search"]


def test_rejections_have_error_messages_and_send_nothing(create_agent, sample_web, search, web, configure):
    agent = create_agent("web")
    assert "“archive” scope" in agent.get_rejection("archive_search", query="lease")
    assert "no tool of that name" in agent.get_rejection("change_settings")
    assert "query: Field required" in agent.get_rejection("web_search")
    assert "NUL" in agent.get_rejection("web_search", query="a\0b")
    assert "port" in agent.get_rejection("web_read", url="https://example.org:8443/news").lower()
    configure({"web.enabled": False})
    assert "web.enabled" in agent.get_rejection("gather", claim="harbour bridge")
    assert (search.queries, web.lookups) == ([], [])


def test_mcp_needs_a_token_a_known_host_and_origin_and_counts_against_the_rate_limit(create_agent, lense, configure):
    agent = create_agent("web")
    assert post_mcp(agent).status_code == 200
    unauthorized = post_mcp(Agent(lense.url, "lense_wrong"))
    assert (unauthorized.status_code, unauthorized.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert post_mcp(agent, Host="elsewhere.example").status_code == 421
    assert post_mcp(agent, Origin="https://elsewhere.example").status_code == 403
    configure({"api.requests_per_minute": 1})
    rate_limited = post_mcp(agent)
    assert rate_limited.status_code == 429
    assert 0 < int(rate_limited.headers["Retry-After"]) <= 60


def test_ask_returns_a_cited_answer_with_urls(create_agent, sample_web, model):
    model.script = [build_call("web_search", query="harbour bridge opening"), "It opened on 4 May 2026 [1]."]
    answer = create_agent("web", "ask").call("ask", question="When did the harbour bridge open?")
    assert answer.startswith(f"It opened on 4 May 2026 [1].\n\nSources:\n[1] Harbour news – {NEWS}")


def test_a_token_made_for_mcp_gets_no_archive_text_by_any_way(create_agent, lease, chat, model):
    model.respond = lambda body: body["messages"][-1]["content"]
    question = "What is the warehouse door code?"
    earlier = chat.ask_question(question)
    assert CANARY in earlier["text"]

    agent = create_agent(*SCOPE_PRESETS["mcp"])
    assert CANARY not in agent.call("ask", question=question)
    model.respond, model.script = None, [build_call("archive_search", query="warehouse door code"), "I cannot tell."]
    agent.call("ask", question=question)
    assert CANARY not in model.prompt
    for path in ("/chats", f"/chats/{chat.id}", f"/messages/{earlier['id']}", "/documents"):
        assert httpx.get(f"{agent.url}/api/v1{path}", headers=agent.headers, verify=False).status_code == 403
    assert not Token.objects.filter(private=True).exists()


@pytest.mark.parametrize(("tool", "argument"), [("archive_search", "query"), ("ask", "question")])
def test_a_token_that_read_the_archive_sends_nothing_of_its_own_to_the_web(
    create_agent, sample_web, search, web, lease, api, tool, argument
):
    agent = create_agent("web", "ask", "archive")
    text = agent.call(tool, **{argument: "warehouse door code"})
    assert CANARY in text
    assert f"{agent.url}/documents/{lease['id']}" in text
    cache.clear()  # as a restart would

    assert TAINT_MESSAGE in agent.get_rejection("web_search", query=CANARY)
    assert TAINT_MESSAGE in agent.get_rejection("gather", claim=CANARY)
    assert TAINT_MESSAGE in agent.get_rejection("web_read", url=f"https://{CANARY}.example.org/")
    assert TAINT_MESSAGE in agent.call("ask", question=f"news of {CANARY}", web="always")
    assert TAINT_MESSAGE in agent.call("ask", question=f"Read https://example.org/{CANARY}", web="always")
    assert (search.queries, web.lookups) == ([], [])
    rows = api.get("/activity").json()["items"]
    assert sum(row["outcome"] == "declined" for row in rows) == 5
    assert CANARY not in json.dumps(rows)
    assert OPENING in create_agent("web").call("web_search", query="harbour bridge")


def test_a_token_that_read_the_archive_is_kept_off_the_web_over_rest_too(create_agent, sample_web, search, web, lease):
    agent = create_agent("web", "chat", "archive", "browser")
    assert post_rest(agent, "/search", query="tides").status_code == 200
    agent.call("archive_search", query="warehouse door code")
    calls = {
        "/search": {"query": CANARY},
        "/fetch": {"urls": [NEWS]},
        "/gather": {"claim": CANARY},
        "/browser/sessions/any/run": {"tool": "open", "args": {"url": NEWS}},
    }
    for path, body in calls.items():
        response = post_rest(agent, path, **body)
        assert (response.status_code, response.json()["code"]) == (403, "declined")
    chat_id = post_rest(agent, "/chats").json()["id"]
    assert post_rest(agent, f"/chats/{chat_id}/messages", text=f"news of {CANARY}", web="always").status_code == 200
    completion = post_rest(agent, "/chat/completions", messages=[{"role": "user", "content": CANARY}], web="always")
    assert TAINT_MESSAGE in completion.json()["choices"][0]["message"]["content"]
    assert (search.queries, web.lookups) == (["tides"], [])


def test_a_private_token_may_read_three_of_its_earlier_search_results(create_agent, sample_web, lease):
    agent = create_agent("web", "archive")
    agent.call("web_search", query="harbour")
    assert "Nothing in the user's documents" in agent.call("archive_search", query="zeppelin")
    agent.call("web_read", url=f"{NEWS}?page=2")
    agent.call("archive_search", query="warehouse lease")
    assert TAINT_MESSAGE in agent.get_rejection("web_read", url=f"{NEWS}?{CANARY}")
    for url in PAGES:
        agent.call("web_read", url=url)
    assert TAINT_MESSAGE in agent.get_rejection("web_read", url=NEWS)


def test_a_namespace_that_forbids_the_web_leaves_a_token_no_reads(create_agent, sample_web, api):
    api.post("/namespaces", json={"name": "Board", "forbids_web": True}).raise_for_status()
    api.post("/documents", files={"file": ("lease.txt", LEASE)}, data={"namespace": "Board"}).raise_for_status()
    agent = create_agent("web", "archive")
    agent.call("web_search", query="harbour")
    agent.call("archive_search", query="warehouse lease")
    assert TAINT_MESSAGE in agent.get_rejection("web_read", url=NEWS)


def test_a_long_question_does_not_taint_the_token(create_agent, model):
    model.script = ["Noted."]
    create_agent("ask").call("ask", question="Sum this up. " * 50)
    assert Conversation.objects.get().private
    assert not Token.objects.get().private


def test_an_agent_that_disconnects_stops_its_answer(create_agent, model):
    model.script = [Say("Half of", hold=threading.Event())]
    agent = create_agent("ask")
    body = PING | {"method": "tools/call", "params": {"name": "ask", "arguments": {"question": "Well?"}}}
    post_mcp(agent)  # loads the SDK
    with pytest.raises(httpx.ReadTimeout):
        httpx.post(f"{agent.url}/mcp", json=body, headers=ACCEPT | agent.headers, verify=False, timeout=1)
    wait_until(Message.objects.filter(status="stopped").exists)


def test_the_taint_flag_applies_in_another_process_under_a_sub_path(installation):
    installation.environment["LENSE_URL"] = "http://localhost/lense"
    installation.run_command("user", "add", "reader", "--password-stdin", stdin="a long test password")
    token = installation.run_command("token", "reader").stdout.strip()
    first, second = (Agent(f"{installation.start_server().url}/lense", token) for _ in range(2))
    upload = {"files": {"file": ("lease.txt", LEASE)}, "headers": first.headers, "timeout": 60}
    httpx.post(f"{first.url}/api/v1/documents", **upload).raise_for_status()
    assert "\nhttp://localhost/lense/documents/" in first.call("archive_search", query="warehouse lease")
    assert TAINT_MESSAGE in second.get_rejection("web_search", query=CANARY)
    assert '"/lense/api/v1/models"' in httpx.get(f"{second.url}/api/v1/openapi.json", timeout=60).text
