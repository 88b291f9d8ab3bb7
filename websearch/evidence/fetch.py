"""Fetching many pages with bounded concurrency, each URL only once."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Self

from activity.actions import LedgerAction
from lense.core.errors import LenseError
from websearch.errors import RequestRejectedError
from websearch.evidence.schemas import FailedPage, FetchedPageOut, FetchRequest, FetchResponse, PageLink
from websearch.fetching.passage_selection import FetchMethod
from websearch.gateway import FetchedPage, Gateway
from websearch.network.urls import parse_url

MAX_CONCURRENT_FETCHES = 10


async def fetch_urls(gateway: Gateway, request: FetchRequest) -> FetchResponse:
    """Raise RequestRejectedError if the caller may not use `fetch_method`. A rejected URL is only a failed page."""
    await require_fetch_method(gateway, request.fetch_method)
    urls = list(dict.fromkeys(request.urls))
    fetch_page = partial(
        gateway.fetch_page,
        find=request.find or "",
        max_chars=request.max_chars,
        method=request.fetch_method,
        allow_fallback=request.auto_fallback,
        selection_mode="verbatim",
        in_batch=len(urls) > 1,
    )
    async with FetchBatch(fetch_page) as batch:
        results = await batch.collect_results(urls)
    response = FetchResponse(pages=[], failed=[])
    for url, result in zip(urls, results, strict=True):
        if isinstance(result, FetchedPage):
            response.pages.append(_serialize_page(url, result))
        else:
            response.failed.append(FailedPage(url=url, reason=str(result), outcome=result.outcome))
    return response


async def require_fetch_method(gateway: Gateway, method: FetchMethod) -> None:
    async with gateway.record_rejections(LedgerAction.WEB_READ):
        gateway.require_fetch_access(method)


class FetchBatch:
    """Fetches that share one semaphore. Leaving the `async with` block cancels those still running."""

    def __init__(self, fetch_page: Callable[[str], Awaitable[FetchedPage]]) -> None:
        self._fetch_page = fetch_page
        self._semaphore = asyncio.Semaphore(MAX_CONCURRENT_FETCHES)
        self._tasks_by_url: dict[str, asyncio.Task[FetchedPage | LenseError]] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks_by_url.values():
            task.cancel()
        await asyncio.gather(*self._tasks_by_url.values(), return_exceptions=True)

    def start_fetch(self, url: str) -> asyncio.Task[FetchedPage | LenseError]:
        url = _normalize_url(url)
        if url not in self._tasks_by_url:
            self._tasks_by_url[url] = asyncio.create_task(self._fetch_with_semaphore(url))
        return self._tasks_by_url[url]

    async def collect_results(self, urls: Sequence[str]) -> list[FetchedPage | LenseError]:
        """Return the page or the error for each of `urls`, in order."""
        return await asyncio.gather(*map(self.start_fetch, urls))

    async def _fetch_with_semaphore(self, url: str) -> FetchedPage | LenseError:
        async with self._semaphore:
            try:
                return await self._fetch_page(url)
            except LenseError as error:
                return error


def _normalize_url(url: str) -> str:
    try:
        return parse_url(url).url
    except RequestRejectedError:
        return url  # the gateway rejects it and records the rejection


def _serialize_page(requested_url: str, page: FetchedPage) -> FetchedPageOut:
    return FetchedPageOut(
        requested_url=requested_url,
        url=page.url,
        title=page.title,
        date=page.date,
        text=page.text,
        truncated=page.truncated,
        method=page.method,
        notes=list(page.notes),
        links=[PageLink(text=link.text, url=link.url) for link in page.links],
    )
