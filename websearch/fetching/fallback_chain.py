"""The methods that a worker tries for one page, cheapest first. Each fallback records its reason."""

import base64
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Protocol

from lense.config.registry import Config
from websearch.errors import ReadFailed, RequestRejectedError
from websearch.fetching.passage_selection import FetchedPage, FetchMethod, PassageSelection
from websearch.network.client import Download, fetch
from websearch.network.rules import Rules
from websearch.options import CHROMIUM, RENDER, VISION
from websearch.reading.page import Refresh
from websearch.reading.pool import PROCESS_COUNT, run_parser

HTTP_TIMEOUT_SECONDS = 9  # for fetching and parsing together
MIN_PARSE_SECONDS = 1  # the part of HTTP_TIMEOUT_SECONDS reserved for parsing
RENDER_TIMEOUT_SECONDS = 20
LARGE_PAGE_QUEUE_TIMEOUT_SECONDS = 20
MAX_CHAIN_SECONDS = 2 * HTTP_TIMEOUT_SECONDS + LARGE_PAGE_QUEUE_TIMEOUT_SECONDS + RENDER_TIMEOUT_SECONDS
LARGE_PAGE_BYTES = 500_000
MAX_REFRESH_COUNT = 3
MAX_SCANNED_PAGE_COUNT = 3

# Large pages in batches wait on this, which keeps one parser free for answers.
_large_page_semaphore = threading.Semaphore(PROCESS_COUNT - 1)


class PageRenderer(Protocol):
    """Loads `url` in a browser and returns the final URL, the visible HTML and, if requested, a PNG screenshot."""

    def __call__(
        self, url: str, rules: Rules, *, chromium: str, timeout: float, screenshot: bool
    ) -> tuple[str, str, bytes | None]: ...


@dataclass(frozen=True)
class PageFetchRequest:
    url: str
    selection: PassageSelection
    method: FetchMethod
    allow_fallback: bool
    in_batch: bool
    internal_services: tuple[str, ...]


@dataclass(frozen=True)
class PageImages:
    """A page that only a vision model can read."""

    url: str
    images: tuple[str, ...]  # PNGs, in base64
    is_pdf: bool
    has_more_pages: bool
    notes: tuple[str, ...]


@contextmanager
def _acquire_large_page_slot() -> Iterator[None]:
    if not _large_page_semaphore.acquire(timeout=LARGE_PAGE_QUEUE_TIMEOUT_SECONDS):
        raise ReadFailed("Lense is busy reading other large pages. Try again shortly.", "timed_out")
    try:
        yield
    finally:
        _large_page_semaphore.release()


class FetchFallbackChain:
    """Never catches RequestRejectedError, so no fallback can bypass the network rules."""

    def __init__(self, request: PageFetchRequest, config: Config, rules: Rules, render_page: PageRenderer) -> None:
        self.request, self.config, self.rules, self.render_page = request, config, rules, render_page
        self.can_render = config[RENDER] and (request.allow_fallback or request.method in ("browse", "vision"))
        self.can_transcribe = config[VISION] and (request.allow_fallback or request.method == "vision")
        self.notes: list[str] = []
        self.deadline = time.monotonic() + HTTP_TIMEOUT_SECONDS

    def fetch_page(self) -> FetchedPage | PageImages:
        url = self.request.url
        for _ in range(MAX_REFRESH_COUNT + 1):
            download = fetch(url, self.rules, timeout=self._get_remaining_seconds() - MIN_PARSE_SECONDS)
            result = self._extract_content(download)
            if not isinstance(result, Refresh):
                return result
            url = result.url
        raise ReadFailed(f"The page redirects more than {MAX_REFRESH_COUNT} times.", "http_error")

    def _get_remaining_seconds(self) -> float:
        return self.deadline - time.monotonic()

    def _parse_body(self, body: bytes, content_type: str, url: str) -> FetchedPage | Refresh:
        target = "websearch.fetching.passage_selection:parse_and_select_passages"
        timeout = max(self._get_remaining_seconds(), MIN_PARSE_SECONDS)
        selection = self.request.selection
        with _acquire_large_page_slot() if self.request.in_batch and len(body) > LARGE_PAGE_BYTES else nullcontext():
            result: FetchedPage | Refresh = run_parser(target, body, content_type, url, selection, timeout=timeout)
        return result

    def _extract_content(self, download: Download) -> FetchedPage | Refresh | PageImages:
        is_pdf = b"%PDF-" in download.body[:1024]
        if self.request.method in ("browse", "vision") and not is_pdf:
            return self._fetch_with_browser(download.url)
        if self.request.method == "vision":
            return self._rasterize_pdf(download)
        try:
            result = self._parse_body(download.body, download.content_type, download.url)
        except ReadFailed as error:
            if error.outcome == "scanned":
                self._record_fallback_or_raise(error, VISION.key, allowed=self.can_transcribe)
                return self._rasterize_pdf(download)
            if error.outcome == "empty":
                self._record_fallback_or_raise(error, RENDER.key, allowed=self.can_render)
                return self._fetch_with_browser(download.url)
            if download.truncated and error.outcome == "unreadable":
                raise ReadFailed("This file is over 10 MB, and its first part cannot be read alone.") from None
            raise
        return replace(result, truncated=True) if download.truncated and isinstance(result, FetchedPage) else result

    def _record_fallback_or_raise(self, error: ReadFailed, setting_key: str, *, allowed: bool) -> None:
        if not allowed:
            hint = f" An admin can turn on {setting_key} to read such pages." if self.request.allow_fallback else ""
            raise ReadFailed(" ".join([*self.notes, f"{error}{hint}"]), error.outcome) from None
        self.notes.append(str(error))

    def _fetch_with_browser(self, url: str) -> FetchedPage | PageImages:
        if not self.can_render:
            raise RequestRejectedError("A screenshot of a web page needs Chromium. An admin can turn on web.render.")
        chromium = self.config[CHROMIUM]
        try:
            final_url, html, screenshot = self.render_page(
                url, self.rules, chromium=chromium, timeout=RENDER_TIMEOUT_SECONDS, screenshot=self.can_transcribe
            )
        except ReadFailed as error:
            raise ReadFailed(" ".join([*self.notes, str(error)]), error.outcome) from None
        if self.request.method != "vision":
            self.deadline = time.monotonic() + HTTP_TIMEOUT_SECONDS
            try:
                return self._parse_rendered_html(html, final_url)
            except ReadFailed as error:
                if error.outcome != "empty":
                    raise
                empty_error = ReadFailed("In Chromium the page has almost no text.", "empty")
                self._record_fallback_or_raise(empty_error, VISION.key, allowed=self.can_transcribe)
        return self._build_page_images(final_url, [screenshot or b""], is_pdf=False)

    def _parse_rendered_html(self, html: str, url: str) -> FetchedPage:
        result = self._parse_body(html.encode(errors="replace"), "text/html; charset=utf-8", url)
        if isinstance(result, Refresh):
            raise ReadFailed("The page only redirects.", "empty")
        return replace(result, method="browse", notes=tuple(self.notes))

    def _rasterize_pdf(self, download: Download) -> PageImages:
        images = run_parser("websearch.reading.pdf:render_page_images", download.body, count=MAX_SCANNED_PAGE_COUNT + 1)
        return self._build_page_images(download.url, images, is_pdf=True)

    def _build_page_images(self, url: str, images: list[bytes], *, is_pdf: bool) -> PageImages:
        encoded_images = tuple(base64.b64encode(image).decode() for image in images[:MAX_SCANNED_PAGE_COUNT])
        return PageImages(url, encoded_images, is_pdf, len(images) > MAX_SCANNED_PAGE_COUNT, tuple(self.notes))
