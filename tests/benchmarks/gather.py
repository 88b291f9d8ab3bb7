"""How long /gather takes for 5 and 50 results, against a baseline client that only searches and downloads them.

    python -m tests.benchmarks.gather PAGES [--runs 10]

PAGES is a directory of NAME.html.gz files. A search takes 300 ms and gives ten results; sites take 100 to 400 ms.
"""

import argparse
import itertools
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from tests.benchmarks.server_context import allow_site, get_cpu_seconds, start_api_server
from tests.fakes.search import SearXNG
from tests.fakes.server import FakeResponse, Server

SEARCH_SECONDS = 0.3
RESULTS_PER_SEARCH = 10
PAGE_SECONDS = (0.1, 0.175, 0.25, 0.325, 0.4)


def serve_pages(pages):
    def handle_request(request):
        number = int(request.path[1:])
        time.sleep(PAGE_SECONDS[number % 5])
        return FakeResponse(pages[number % len(pages)], headers={"Content-Encoding": "gzip"})

    return Server(handle_request)


def run_baseline(client, search, count):
    with ThreadPoolExecutor(count) as executor:
        for start in range(0, count, RESULTS_PER_SEARCH):
            results = client.get(f"{search.url}/search", params={"q": "news"}).json()["results"]
            executor.map(client.get, [result["url"] for result in results[: count - start]])


def measure_gather(api, search, count, runs):
    page_counts = []

    def call_gather(run):
        claim = f"The government said {run} people were affected this year."
        response = api.post("/gather", json={"claim": claim, "max_search_results": count})
        page_counts.append(response.raise_for_status().json()["stages"][1]["items_processed"])

    call_gather(-1)
    before = sum(get_cpu_seconds(api))
    seconds = measure_median(runs, call_gather)
    cpu = (sum(get_cpu_seconds(api)) - before) / runs
    with httpx.Client(trust_env=False) as client:
        baseline = measure_median(runs, lambda run: run_baseline(client, search, count))
    page_count = statistics.mean(page_counts)
    return f"{seconds:.3f} s, baseline {baseline:.3f} s, CPU {cpu * 1000:.0f} ms, pages read {page_count:.1f}"


def measure_median(runs, action):
    """Return the median duration of `action` over `runs` calls, in seconds."""
    seconds = []
    for run in range(runs):
        start = time.perf_counter()
        action(run)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def main(argv):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pages", type=Path)
    parser.add_argument("--runs", type=int, default=10)
    options = parser.parse_args(argv)
    pages = [path.read_bytes() for path in sorted(options.pages.glob("*.html.gz"))]
    numbers = itertools.count()
    with start_api_server() as api, serve_pages(pages) as site, SearXNG() as search:

        def get_results(query):
            time.sleep(SEARCH_SECONDS)
            return [("A page", f"{site.url}/{next(numbers)}", "") for _ in range(RESULTS_PER_SEARCH)]

        search.results = get_results
        allow_site(api, site, provider="searxng", searxng_url=search.url)
        for count in (5, 50):
            print(f"gather {count:2} results: {measure_gather(api, search, count, options.runs)}")


if __name__ == "__main__":
    main(sys.argv[1:])
