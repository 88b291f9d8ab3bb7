"""A search together with the best passages of its top pages, so that most answers need no further step."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from lense.core.errors import LenseError
from websearch.gateway import FetchedPage, Gateway, SearchQuery, WebSearchResponse, WebSearchResult
from websearch.options import READ_CHARS
from websearch.passages.chunking import Passage
from websearch.passages.ranking import select_passages

TARGET_PAGE_COUNT = 3
MAX_FETCH_ATTEMPTS = 6
HEDGE_DELAY_SECONDS = 0.55  # after this, a fetch continues and the next result is fetched in parallel
DEADLINE_SECONDS = 4.0
# Under load, fetches are slow because they queue for the parsers, and hedging would make that worse. So concurrent
# fetchers are limited, and the hedge delay grows with their count.
MAX_CONCURRENT_FETCHERS = 24
HEDGE_DELAY_FACTOR = 0.15

_semaphores_by_loop: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()
_active_fetchers: set[_HedgedFetcher] = set()
_cancelled_tasks: set[asyncio.Task[FetchedPage]] = set()  # referenced until they have written their ledger entries


@dataclass(frozen=True)
class FetchedSearchResult:
    result: WebSearchResult
    page: FetchedPage | None = None
    passages: tuple[Passage, ...] = ()
    error_message: str = ""  # why an attempted fetch returned no page


@dataclass(frozen=True)
class SearchAndFetchResult:
    response: WebSearchResponse
    results: tuple[FetchedSearchResult, ...]  # one for each of response.results, in order


async def search_and_fetch(
    gateway: Gateway, query: SearchQuery, *, budget: int, question: str = ""
) -> SearchAndFetchResult:
    """Raise what `Gateway.search_web` raises. A failed fetch only sets its result's `error_message`."""
    response = await gateway.search_web(query)
    find = query.text if question in ("", query.text) else f"{query.text} {question}"
    fetcher = _HedgedFetcher(
        gateway, response.results[:MAX_FETCH_ATTEMPTS], find, min(budget, gateway.config[READ_CHARS])
    )
    if gateway.can_read and budget > 0:
        semaphore = asyncio.Semaphore(MAX_CONCURRENT_FETCHERS)
        async with _semaphores_by_loop.setdefault(asyncio.get_running_loop(), semaphore):
            await fetcher.fetch_pages()
    page_indexes = sorted(fetcher.pages)
    selected_passages = select_passages(find, [fetcher.pages[index].passages for index in page_indexes], budget)
    passages_by_index = dict(zip(page_indexes, selected_passages, strict=True))
    results = (
        FetchedSearchResult(
            result,
            fetcher.pages.get(index),
            tuple(passages_by_index.get(index, ())),
            fetcher.error_messages.get(index, ""),
        )
        for index, result in enumerate(response.results)
    )
    return SearchAndFetchResult(response, tuple(results))


class _HedgedFetcher:
    """Fetches results in order until TARGET_PAGE_COUNT succeed. A failed or slow fetch starts the next one."""

    def __init__(self, gateway: Gateway, results: Sequence[WebSearchResult], find: str, max_chars: int) -> None:
        self.gateway, self.find, self.max_chars = gateway, find, max_chars
        self.pages: dict[int, FetchedPage] = {}
        self.error_messages: dict[int, str] = {}
        self._pending_results = list(enumerate(results))
        self._running_tasks: dict[asyncio.Task[FetchedPage], int] = {}
        self._start_times: dict[int, float] = {}
        self._clock = asyncio.get_running_loop().time

    async def fetch_pages(self) -> None:
        deadline = self._clock() + DEADLINE_SECONDS
        _active_fetchers.add(self)
        try:
            while len(self.pages) < TARGET_PAGE_COUNT and (now := self._clock()) < deadline:
                self._start_fetches(now)
                if not self._running_tasks:
                    return
                wake_time = min([deadline, *self._get_hedge_deadlines(now)])
                done, _ = await asyncio.wait(
                    self._running_tasks, timeout=wake_time - now, return_when=asyncio.FIRST_COMPLETED
                )
                for task in sorted(done, key=self._running_tasks.__getitem__):
                    self._collect_result(task)
        finally:
            _active_fetchers.remove(self)
            self._cancel_running_tasks()

    def _get_hedge_deadlines(self, now: float) -> list[float]:
        """Return the hedge deadlines of running fetches that are later than `now`."""
        hedge_delay = HEDGE_DELAY_SECONDS * (1 + HEDGE_DELAY_FACTOR * (len(_active_fetchers) - 1))
        deadlines = (self._start_times[index] + hedge_delay for index in self._running_tasks.values())
        return [deadline for deadline in deadlines if deadline > now]

    def _start_fetches(self, now: float) -> None:
        start_count = TARGET_PAGE_COUNT - len(self.pages) - len(self._get_hedge_deadlines(now))
        if self.gateway.quota:
            start_count = min(start_count, self.gateway.quota.remaining_fetches)
        for _ in range(min(start_count, len(self._pending_results))):
            index, result = self._pending_results.pop(0)
            # Chromium and vision are too slow for this; the model can still request the page itself.
            fetch = self.gateway.fetch_page(
                result.url, find=self.find, max_chars=self.max_chars, method="http", selection_mode="all"
            )
            self._running_tasks[asyncio.create_task(fetch)] = index
            self._start_times[index] = now

    def _collect_result(self, task: asyncio.Task[FetchedPage]) -> None:
        index = self._running_tasks.pop(task)
        try:
            page = task.result()
        except LenseError as error:
            self.error_messages[index] = str(error)
            return
        if any(page.url == other_page.url for other_page in self.pages.values()):
            self.error_messages[index] = "It leads to the same page as another result."
        else:
            self.pages[index] = page

    def _cancel_running_tasks(self) -> None:
        for task, index in self._running_tasks.items():
            self.error_messages[index] = "Lense went on without this page, as it had not arrived yet."
            task.cancel()
            _cancelled_tasks.add(task)
            task.add_done_callback(_discard_cancelled_task)


def _discard_cancelled_task(task: asyncio.Task[FetchedPage]) -> None:
    _cancelled_tasks.discard(task)
    if not task.cancelled():
        task.exception()  # it had already failed, and asyncio would log the exception as never retrieved
