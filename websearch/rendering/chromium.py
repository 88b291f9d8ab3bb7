"""Drives one Chromium for one page. Importing this module needs Playwright."""

import asyncio
import contextlib
import os
import tempfile
import time
from pathlib import Path
from typing import Any

from playwright.async_api import Browser, Error, Page, Playwright, Response, async_playwright

from websearch.errors import ReadFailed
from websearch.network.response_body import MAX_BODY_BYTES
from websearch.rendering.proxy import BrowserProxy
from websearch.rendering.relay import RequestRelay

_VIEWPORT_WIDTH, _VIEWPORT_HEIGHT, _SCREENSHOT_HEIGHT = 1280, 1600, 4000
_POLL_SECONDS = 0.1
_IDLE_SECONDS = 0.5  # the page is stable after this long without a change or a request
_EXTENDED_IDLE_SECONDS = 2.5  # used instead while it has almost no text or a request is pending
_MIN_TEXT_LENGTH = 200
_CAPTURE_SECONDS = 2

_CHROMIUM_ARGUMENTS = (
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # no DNS, so no prefetching of names either
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",  # the same, as the headless shell spells it
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--no-pings",
    "--js-flags=--max-old-space-size=512",
)
_DISABLE_NETWORK_APIS_SCRIPT = """
for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection", "WebTransport", "PresentationRequest"]) {
  delete globalThis[name];
}
"""
_INHERITED_ENVIRONMENT_VARIABLES = ("PATH", "LANG", "SYSTEMROOT")
_VISIBLE_HTML_SCRIPT = f"({Path(__file__).with_name('visible.js').read_text(encoding='utf-8')})({MAX_BODY_BYTES})"


async def visit_url(url: str, executable: str, proxy: BrowserProxy, screenshot: bool) -> tuple[str, str, bytes | None]:
    """Return the final URL, visible HTML and screenshot. Raise RequestRejectedError, ReadFailed or TimeoutError."""
    with tempfile.TemporaryDirectory(prefix="lense-", ignore_cleanup_errors=True) as home_directory:
        async with async_playwright() as playwright:
            browser = await _launch_browser(playwright, executable, proxy, home_directory, images=screenshot)
            try:
                async with asyncio.timeout(proxy.relay.connector.deadline.get_remaining_seconds()):
                    return await _capture_page(await _create_page(browser, proxy), url, proxy.relay, screenshot)
            except Error:  # Playwright's messages quote the URL
                raise ReadFailed("Chromium could not show the page: it is a download, or it crashed.") from None
            finally:
                await browser.close()


async def _launch_browser(
    playwright: Playwright, executable: str, proxy: BrowserProxy, home_directory: str, *, images: bool
) -> Browser:
    deadline = proxy.relay.connector.deadline
    environment = {name: os.environ[name] for name in _INHERITED_ENVIRONMENT_VARIABLES if name in os.environ}
    try:
        return await playwright.chromium.launch(
            executable_path=executable,
            args=[*_CHROMIUM_ARGUMENTS, *([] if images else ["--blink-settings=imagesEnabled=false"])],
            env={**environment, "HOME": home_directory, "TMPDIR": home_directory, "TEMP": home_directory},
            proxy={"server": proxy.url, "bypass": "<-loopback>"},
            chromium_sandbox=not (hasattr(os, "geteuid") and os.geteuid() == 0),  # as root, Chromium has none
            timeout=deadline.get_remaining_seconds() * 1000,
        )
    except Error:
        deadline.get_remaining_seconds()  # raises TimeoutError if the deadline was the cause
        raise ReadFailed(
            "Chromium did not start. Check that it runs for Lense's user, and that its sandbox is allowed: "
            "in a container, that takes user namespaces.",
            "misconfigured",
        ) from None


async def _create_page(browser: Browser, proxy: BrowserProxy) -> Page:
    context = await browser.new_context(
        user_agent=proxy.user_agent,
        ignore_https_errors=True,  # Chromium only ever sees the proxy's certificate
        service_workers="block",
        accept_downloads=False,
        reduced_motion="reduce",
        viewport={"width": _VIEWPORT_WIDTH, "height": _VIEWPORT_HEIGHT},
    )
    context.set_default_timeout(0)  # only the deadline applies
    await context.add_init_script(_DISABLE_NETWORK_APIS_SCRIPT)
    return await context.new_page()


async def _capture_page(page: Page, url: str, relay: RequestRelay, screenshot: bool) -> tuple[str, str, bytes | None]:
    documents: list[Response] = []

    def record_document_response(response: Response) -> None:
        if response.status != 302 and response.request.is_navigation_request() and response.frame == page.main_frame:
            documents.append(response)

    page.on("response", record_document_response)
    await page.goto(url, wait_until="commit")
    await _wait_until_stable(page, relay, documents)
    document = documents[-1]
    if error := relay.get_recorded_error(document.headers):
        raise error
    html = await _evaluate_expression(page, _VISIBLE_HTML_SCRIPT)
    png = await _take_screenshot(page) if screenshot else None
    if not document.ok or documents[-1] is not document or not page.url.startswith(("http://", "https://")):
        raise ReadFailed("The page kept moving, or led Chromium to something that is not a web page.")
    return page.url, html, png


async def _wait_until_stable(page: Page, relay: RequestRelay, documents: list[Response]) -> None:
    """Wait until the text stops changing, but leave time to capture a page that never does."""
    deadline = relay.connector.deadline
    capture_seconds = min(_CAPTURE_SECONDS, deadline.get_remaining_seconds() / 2)
    last_state, last_change_time = (0, 0), time.monotonic()
    while deadline.get_remaining_seconds() > capture_seconds and documents[-1].ok:
        await asyncio.sleep(_POLL_SECONDS)
        text_length = 0
        with contextlib.suppress(Error):  # a navigation is in progress
            text_length = await _evaluate_expression(page, "document.body?.innerText.length ?? 0")
        if (text_length, relay.pending_count) != last_state:
            last_state, last_change_time = (text_length, relay.pending_count), time.monotonic()
        has_text, is_loading = text_length >= _MIN_TEXT_LENGTH, relay.pending_count > 0
        idle_seconds = _IDLE_SECONDS if has_text and not is_loading else _EXTENDED_IDLE_SECONDS
        if (has_text or not is_loading) and time.monotonic() - last_change_time >= idle_seconds:
            return


async def _evaluate_expression(page: Page, expression: str) -> Any:
    """Evaluate in an isolated world, because the page's scripts could redefine what `expression` calls."""
    session = await page.context.new_cdp_session(page)
    frame = (await session.send("Page.getFrameTree"))["frameTree"]["frame"]
    world = await session.send("Page.createIsolatedWorld", {"frameId": frame["id"], "worldName": "lense"})
    response = await session.send(
        "Runtime.evaluate", {"expression": expression, "contextId": world["executionContextId"]}
    )
    await session.detach()
    if "exceptionDetails" in response:
        raise Error("the expression failed")
    return response["result"]["value"]


async def _take_screenshot(page: Page) -> bytes:
    return await page.screenshot(
        full_page=True, clip={"x": 0, "y": 0, "width": _VIEWPORT_WIDTH, "height": _SCREENSHOT_HEIGHT}
    )
