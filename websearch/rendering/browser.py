"""The entry point for rendering. Playwright and HTTPX are imported only when a page is rendered."""

import asyncio
import importlib.util
import shutil
import sys
import threading
from typing import NamedTuple

from websearch.errors import ReadFailed
from websearch.network.connector import Connector
from websearch.network.rules import Rules
from websearch.network.urls import parse_url

MAX_BROWSERS = 2

_CHROMIUM_EXECUTABLES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
)
_browser_semaphore = threading.BoundedSemaphore(MAX_BROWSERS)


class RenderedPage(NamedTuple):
    url: str  # after redirects, by HTTP or by script
    html: str  # without hidden text
    screenshot: bytes | None  # a PNG


def describe_missing_dependency(chromium: str) -> str:
    """Return what to install before pages can be rendered, or "". Starts no process."""
    if importlib.util.find_spec("playwright") is None:
        return "Rendering needs Playwright. Install Lense with its render extra, lense[render]."
    if _find_executable(chromium):
        return ""
    if chromium.strip():
        return "There is no program at the path in web.chromium. Correct it, or clear it to look on PATH."
    return "Rendering needs Chromium. Install it (on Debian: apt install chromium), or give its path in web.chromium."


def render_page(
    url: str, rules: Rules, *, chromium: str = "", timeout: float, screenshot: bool = False
) -> RenderedPage:
    """Load `url` in a new Chromium. Blocks, and needs a thread with no event loop.

    Raise RequestRejectedError or ReadFailed.
    """
    from websearch.network.transport import translate_network_errors

    parsed_url = parse_url(url)
    if missing_dependency := describe_missing_dependency(chromium):
        raise ReadFailed(missing_dependency, "misconfigured")
    connector = Connector(rules, timeout)
    with translate_network_errors(parsed_url.host, connector.deadline):
        connector.resolve_and_validate_url(parsed_url)  # a rejected URL starts no browser
        if not _browser_semaphore.acquire(timeout=connector.deadline.get_remaining_seconds()):
            raise ReadFailed("Chromium is busy with other pages. Try again in a moment.", "timed_out")
        try:
            return _run_browser(parsed_url.url, connector, _find_executable(chromium), screenshot)
        finally:
            _browser_semaphore.release()


def _run_browser(url: str, connector: Connector, executable: str, screenshot: bool) -> RenderedPage:
    from websearch.rendering.chromium import visit_url
    from websearch.rendering.proxy import BrowserProxy
    from websearch.rendering.relay import RequestRelay

    with BrowserProxy(RequestRelay(connector)) as proxy, asyncio.Runner(loop_factory=_create_event_loop) as runner:
        final_url, html, png = runner.run(visit_url(url, executable, proxy, screenshot))
    return RenderedPage(parse_url(final_url).url, html, png)


def _create_event_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":  # the event loop that Daphne selects there cannot start subprocesses
        return asyncio.ProactorEventLoop()
    return asyncio.new_event_loop()


def _find_executable(chromium: str) -> str:
    names = [chromium.strip()] if chromium.strip() else _CHROMIUM_EXECUTABLES
    return next(filter(None, map(shutil.which, names)), "")
