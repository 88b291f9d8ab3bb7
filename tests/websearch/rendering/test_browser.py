import contextlib
import select
import socket
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from string import Template

import psutil
import pytest

from tests.executables import require_program
from tests.fakes.server import FakeResponse, Server
from websearch.errors import ReadFailed, RequestRejectedError
from websearch.network.rules import Rules
from websearch.rendering import browser

STORY = "The harbour reopened on Monday after the storm. " * 6


@pytest.fixture
def render_page():
    chromium = require_program("chromium")

    def render_in_thread(url, rules=Rules(), timeout=60, **options):  # noqa: B008
        with ThreadPoolExecutor(1) as worker:
            return worker.submit(
                browser.render_page, url, rules, chromium=chromium, timeout=timeout, **options
            ).result()

    return render_in_thread


def test_text_that_scripts_fetch_is_rendered_without_cookies_or_referrer(web, render_page):
    url = web.add_redirect("http://example.org/", "https://example.org/start")
    web.add_page("https://example.org/start", "<script>document.cookie = 'a=1'; location = '/app#top'</script>")
    web.add_page(
        "https://example.org/app", "<title>Harbour</title><main></main><script src=//cdn.example.net/a.js></script>"
    )
    script = """fetch("https://api.example.net/story").then(r => r.json())
        .then(story => document.querySelector("main").textContent = story.text)"""
    web.add_page("https://cdn.example.net/a.js", FakeResponse(script, content_type="text/javascript"))
    web.add_page(
        "https://api.example.net/story", FakeResponse({"text": STORY}, headers={"Access-Control-Allow-Origin": "*"})
    )

    page = render_page(url, screenshot=True)

    assert page.url == "https://example.org/app"
    assert f"<main>{STORY}</main>" in page.html
    assert "<title>Harbour</title>" in page.html
    assert page.screenshot.startswith(b"\x89PNG")
    assert struct.unpack(">II", page.screenshot[16:24]) == (1280, 1600)
    assert sorted(set(web.lookups)) == ["api.example.net", "cdn.example.net", "example.org"]
    assert not any(request.headers["Cookie"] or request.headers["Referer"] for request in web.requests)
    assert {request.headers["User-Agent"] for request in web.requests} == {"Mozilla/5.0 (compatible; Lense)"}


def test_text_hidden_by_styles_is_dropped(web, render_page):
    hidden_styles = [
        "display: none",
        "visibility: hidden",
        "opacity: 0",
        "font-size: 0",
        "color: white",
        "color: transparent",
        "position: absolute; left: -9999px",
        "text-indent: -9999px",
        "height: 0; overflow: hidden",
        "position: absolute; clip: rect(0, 0, 0, 0)",
    ]
    visible_styles = [
        "color: white; background: black",
        "color: transparent; background: linear-gradient(red, blue); background-clip: text",
        "margin-top: 5000px",
        "display: contents",
        "opacity: 0; transition: opacity 1s",
    ]
    styles = "".join(f".s{index} {{ {style} }}" for index, style in enumerate(hidden_styles + visible_styles))
    paragraphs = "".join(
        f"<p class=s{index}>[{style}]</p>" for index, style in enumerate(hidden_styles + visible_styles)
    )
    script = """card.attachShadow({mode: "open"}).innerHTML = "<b>In shadow</b><slot></slot>";
        window.getComputedStyle = () => ({display: "block", visibility: "visible"})"""
    html = f"<style>{styles}</style><p>{STORY}{paragraphs}<div id=card>Slotted</div><script>{script}</script>"

    page = render_page(web.add_page("https://example.org/", html))

    assert [style for style in hidden_styles + visible_styles if f"[{style}]" in page.html] == visible_styles
    assert "<b>In shadow</b><slot>Slotted</slot>" in page.html
    assert page.screenshot is None


EVERY_CHANNEL = """
<link rel=prefetch href="/prefetch"><link rel=preconnect href="http://$TCP">
<link rel=dns-prefetch href="//hint.example.net">
<script type=speculationrules>
{"prefetch": [{"urls": ["/speculated"]}], "prerender": [{"urls": ["/prerendered"]}]}</script>
<link rel=stylesheet href="http://$TCP/style"><img src="http://$TCP/image">
<iframe src="https://$TCP/frame"></iframe>
<iframe id=blank></iframe><object data="/object"></object><video src="/video" autoplay></video>
<a id=download href="/download" download>Download</a><form id=form method=post action="/form" target=_blank></form>
<script>
const call = async (scope) => {
  const peer = new scope.RTCPeerConnection({iceServers: [
    {urls: "stun:$UDP"}, {urls: "turn:$TCP?transport=tcp", username: "a", credential: "b"}]});
  peer.createDataChannel("data");
  await peer.setLocalDescription();
};
const attempts = [
  () => fetch("/allowed"),
  () => fetch("http://$TCP/fetch"),
  () => fetch("http://localhost:" + "$TCP".split(":")[1]),
  () => fetch("/redirect"),
  () => fetch("/post", {method: "POST", body: "secret"}),
  () => navigator.sendBeacon("/beacon", "secret"),
  () => new EventSource("http://$TCP/events"),
  () => new WebSocket("ws://$TCP/socket"),
  () => new WebSocket("wss://example.org/socket"),
  () => new WebTransport("https://$UDP/transport"),
  () => call(window),
  () => call(blank.contentWindow),
  () => new Worker("/worker.js"),
  () => new SharedWorker("/shared.js"),
  () => new blank.contentWindow.Worker(URL.createObjectURL(new Blob([`fetch("$${origin}/from-worker")`]))),
  () => navigator.serviceWorker.register("/service.js"),
  () => window.open("/popup"),
  () => form.submit(),
  () => download.click(),
];
attempts.forEach(attempt => Promise.resolve().then(attempt).catch(() => {}));
setTimeout(() => document.body.append("$STORY"), 1000);
</script>
"""


@pytest.fixture
def listeners():
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        yield tcp, udp


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_page_that_tries_every_channel_reaches_no_listener(web, render_page, listeners, scheme):
    tcp, udp = (f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners)
    html = Template(EVERY_CHANNEL).substitute(TCP=tcp, UDP=udp, STORY=STORY)
    url = web.add_page(f"{scheme}://example.org/", html)
    web.add_redirect(f"{url}redirect", f"http://{tcp}/redirected")

    page = render_page(url, screenshot=True)  # so that images load too

    assert STORY in page.html
    assert select.select(listeners, [], [], 0)[0] == []
    assert {request.path for request in web.requests} - {"/favicon.ico"} == {"/", "/allowed", "/redirect"}
    assert web.lookups == ["example.org"]
    assert {ip for ip, port in web.connections} == set(web.dns["example.org"])


def test_a_script_that_leaves_for_an_unlisted_server_is_a_rejection(web, render_page):
    with Server(lambda request: FakeResponse("Internal")) as unlisted_server:
        web.expose_server(unlisted_server)
        url = web.add_page("http://example.org/", f"<script>location = '{unlisted_server.url}'</script>")

        with pytest.raises(RequestRejectedError, match=r"web\.networks"):
            render_page(url, Rules(ports=(80, unlisted_server.port)))

    assert unlisted_server.requests == []


def test_a_script_that_never_ends_is_stopped_with_its_browser(web, render_page):
    initial_children = set(psutil.Process().children(recursive=True))

    with pytest.raises(ReadFailed) as raised:
        render_page(web.add_page("https://example.org/", "<script>for (;;);</script>"), timeout=3)

    assert raised.value.outcome == "timed_out"
    assert set(psutil.Process().children(recursive=True)) <= initial_children


@pytest.fixture
def fake_chromium(tmp_path):
    """A script that records its environment and arguments, then fails."""
    if sys.platform == "win32":
        pytest.skip("needs a shell")
    executable = tmp_path / "chromium"
    executable.write_text(f'#!/bin/sh\n(env; echo "$@") > {tmp_path}/started\nexit 1\n')
    executable.chmod(0o700)
    return executable


def test_a_rejected_url_starts_no_browser(web, fake_chromium):
    url = web.add_page("https://example.org/", STORY)

    with pytest.raises(RequestRejectedError, match=r"web\.block_domains"):
        browser.render_page(url, Rules(block_domains=("example.org",)), chromium=str(fake_chromium), timeout=60)

    assert not fake_chromium.with_name("started").exists()


@pytest.mark.parametrize(("user_id", "sandboxed"), [(1000, True), (0, False)])
def test_chromium_gets_no_secrets_and_a_sandbox_unless_root(web, fake_chromium, monkeypatch, user_id, sandboxed):
    monkeypatch.setenv("OPENAI_API_KEY", "canary-key")
    monkeypatch.setattr("os.geteuid", lambda: user_id)
    url = web.add_page("https://example.org/", STORY)

    with ThreadPoolExecutor(1) as worker, pytest.raises(ReadFailed, match="Chromium did not start"):
        worker.submit(browser.render_page, url, Rules(), chromium=str(fake_chromium), timeout=60).result()

    launch_record = fake_chromium.with_name("started").read_text()
    assert "canary-key" not in launch_record
    assert "--proxy-server=http://127.0.0.1:" in launch_record
    assert ("--no-sandbox" not in launch_record) == sandboxed


def test_a_page_waits_while_every_browser_is_in_use(web, fake_chromium):
    url = web.add_page("https://example.org/", STORY)

    with contextlib.ExitStack() as stack:
        for _ in range(browser.MAX_BROWSERS):
            stack.enter_context(browser._browser_semaphore)
        with pytest.raises(ReadFailed, match="busy"):
            browser.render_page(url, Rules(), chromium=str(fake_chromium), timeout=0.5)

    assert not fake_chromium.with_name("started").exists()


def test_a_missing_dependency_says_what_to_install(fake_chromium, monkeypatch):
    assert browser.describe_missing_dependency(str(fake_chromium)) == ""
    assert "web.chromium" in browser.describe_missing_dependency(f"{fake_chromium}-misspelt")

    monkeypatch.setattr(browser, "_CHROMIUM_EXECUTABLES", ("no-such-browser",))
    assert "Rendering needs Chromium" in browser.describe_missing_dependency("")

    monkeypatch.setitem(sys.modules, "playwright", None)
    with pytest.raises(ReadFailed, match=r"lense\[render\]"):
        browser.render_page("https://example.org/", Rules(), chromium=str(fake_chromium), timeout=5)
    assert not fake_chromium.with_name("started").exists()
