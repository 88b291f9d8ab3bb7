"""Exercises a real installation with a canary string in every input from a user or a page."""

import json

import httpx

from tests.assistant.sample_pages import FILLER, build_article
from tests.fakes.model import Fail, Say, build_call
from tests.fakes.server import FakeResponse, Server
from tests.fixtures.chat import Chat
from tests.fixtures.installation import InstallationUnderTest
from tests.scale.environment import ServiceEnvironment


def serve_canary_page(request):
    if "broken" in request.path:
        return FakeResponse("canary", 500)
    return FakeResponse(build_article("Canary title", f"Canary text. {FILLER}"))


def exercise_chat(environment, api, page_url):
    environment.model.respond = None
    environment.model.script = [
        Say(
            "Canary aside",
            [build_call("web_read", url=f"{page_url}/broken"), build_call("canary_tool")],
            reasoning="canary",
        ),
        "Canary answer [1].",
        build_call("web_read", url=f"http://canary.example.org:{environment.site.port}/canary"),
        Say("Canary", finish=None),
        Fail(400, "canary refusal"),
    ]
    chat = Chat(api)
    assert chat.resolve_approval(chat.ask_question("canary question", web="always"))["text"] == "Canary answer [1]."
    assert chat.resolve_approval(chat.ask_question("More"), approve=False)["status"] == "failed"
    assert chat.ask_question("canary again", web="always")["quoted"]
    api.patch(f"/chats/{chat.id}", json={"title": "Canary"}).raise_for_status()
    api.delete(f"/chats/{chat.id}").raise_for_status()


def exercise_other_endpoints(environment, api, page_url, url):
    environment.model.respond = lambda request: "Canary."
    document = api.post("/documents", files={"file": ("canary.txt", b"Canary document")}).json()["id"]
    session = api.post("/browser/sessions", json={"label": "canary"}).json()["id"]
    mcp_request = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "web_search", "arguments": {"query": "canary"}},
    }
    for response in (
        api.post("/search", json={"query": "canary query"}),
        api.post(
            "/fetch",
            json={"urls": [page_url, f"{page_url}/broken", "canary://x", "http://canary.localhost/"], "find": "canary"},
        ),
        api.post("/gather", json={"claim": "canary claim"}),
        api.post("/check", json={"claim": "canary", "passages": ["canary"]}),
        api.post("/chat/completions", json={"model": "lense", "messages": [{"role": "user", "content": "canary"}]}),
        api.post(f"{url}/mcp", json=mcp_request, headers={"Accept": "application/json, text/event-stream"}),
        api.delete(f"/documents/{document}"),
        api.delete(f"/browser/sessions/{session}"),
    ):
        response.raise_for_status()
    environment.search.fault = FakeResponse("canary", 500)
    assert api.post("/search", json={"query": "canary fault"}).json()["outcome"] == "unavailable"
    for response in (
        api.post("/documents", files={"file": ("canary.pdf", b"%PDF-canary")}),
        api.post("/search", json={"query": "canary ghp_" + "a1B2" * 9}),
        api.post("/search", content="{canary"),
        api.get("/chats/canary"),
        httpx.get(f"{url}/canary?canary"),
        httpx.get(url, headers={"Host": "canary.example"}),
    ):
        assert response.is_client_error


def test_no_canary_reaches_the_ledger_the_logs_or_the_metrics(tmp_path):
    with (
        InstallationUnderTest(tmp_path, LENSE_LOG_LEVEL="debug") as installation,
        ServiceEnvironment(installation) as environment,
    ):
        environment.site = environment.enter_context(Server(serve_canary_page))
        page_url = f"{environment.site.url}/canary-path"
        environment.search.results = [("Canary title", f"{page_url}?canary=1", "Canary snippet")]
        server = installation.start_server()
        environment.configure(api := environment.api(server))
        api.put("/settings/ai", json={"api_key": "canary-key-0123456789"}).raise_for_status()
        exercise_chat(environment, api, page_url)
        exercise_other_endpoints(environment, api, page_url, server.url)
        ledger = installation.run_command("ledger", "export", "--all-rows").stdout
        metrics, log = api.get(f"{server.url}/metrics").text, server.log.read_text()
    assert 'lense_ledger_lines_total{action="web.search",outcome="found",provider="searxng"}' in metrics
    assert all(action in ledger for action in ("web.read", "model.call", "approval", "archive.import"))
    assert any(json.loads(line).get("status") == 200 for line in log.splitlines() if line.startswith("{"))
    assert "canary" not in (ledger + metrics + log).lower()
