"""How often POST /api/v1/gather puts the paragraph that answers a question near the top, and ranking's CPU time.

    python -m tests.benchmarks.ranking DIRECTORY [DIRECTORY ...]

A directory holds truth.json ({id: {question, lang, pages, gold_page, gold_paragraph}}) and pages/NAME.txt.gz, whose
paragraphs are separated by a blank line. The question is the claim, and a fake search returns its pages, which are
served from loopback as plain text. CPU time is that of splitting and ranking alone, measured in this process.
"""

import argparse
import gzip
import json
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from urllib.parse import quote, unquote

from tests.benchmarks.server_context import start_api_server
from tests.fakes.search import SearXNG
from tests.fakes.server import FakeResponse, Server
from websearch.passages.chunking import split_passages
from websearch.passages.ranking import rank_passages

DEPTHS = (1, 3, 8)


def load_dataset(directory):
    questions = list(json.loads((directory / "truth.json").read_text(encoding="utf-8")).values())
    texts = {
        path.name.removesuffix(".txt.gz"): gzip.decompress(path.read_bytes()).decode()
        for path in (directory / "pages").glob("*.txt.gz")
    }
    return questions, texts


def find_gold_rank(question, texts, snippets):
    """Return the 1-based rank of the first (page, text) pair in `snippets` that lies in the gold paragraph."""
    gold = " ".join(texts[question["gold_page"]].split("\n\n")[question["gold_paragraph"]].split())
    hits = (page == question["gold_page"] and " ".join(text.split()) in gold for page, text in snippets)
    return next((rank for rank, hit in enumerate(hits, 1) if hit), sys.maxsize)


def gather_all(api, search, questions, texts):
    """Return the rank of each question's gold paragraph by language, and the failures that the stages reported."""
    ranks, failures = defaultdict(list), Counter()
    plain_text = "text/plain; charset=utf-8"
    with Server(lambda request: FakeResponse(texts[unquote(request.path[1:])], content_type=plain_text)) as site:
        provider = {"enabled": True, "provider": "searxng", "searxng_url": search.url, "searxng_per_minute": 0}
        access = {"daily_searches": 0, "networks": [site.host], "ports": [site.port]}
        api.put("/settings/web", json=provider | access).raise_for_status()
        for question in questions:
            pages = {f"{site.url}/{quote(name)}": name for name in question["pages"]}
            search.results = [("A page", url, "") for url in pages]
            response = api.post("/gather", json={"claim": question["question"]}).raise_for_status().json()
            failures.update(failure["outcome"] for stage in response["stages"] for failure in stage["failures"])
            snippets = [(pages.get(item["url"]), item["snippet"]) for item in response["evidence"]]
            ranks[question["lang"]].append(find_gold_rank(question, texts, snippets))
    return ranks, failures


def measure_ranking_ms(questions, texts):
    started = time.process_time()
    for question in questions:
        rank_passages(question["question"], [split_passages(texts[name]) for name in question["pages"]])
    return 1000 * (time.process_time() - started) / len(questions)


def format_recall(ranks):
    return "/".join(f"{100 * sum(rank <= depth for rank in ranks) / len(ranks):.1f}" for depth in DEPTHS)


def main(argv):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directories", nargs="+", type=Path)
    directories = parser.parse_args(argv).directories
    with start_api_server() as api, SearXNG() as search:
        for directory in directories:
            questions, texts = load_dataset(directory)
            ranks, failures = gather_all(api, search, questions, texts)
            all_ranks = [rank for language_ranks in ranks.values() for rank in language_ranks]
            milliseconds = measure_ranking_ms(questions, texts)
            recall_text = format_recall(all_ranks)
            print(f"{directory.name}: recall at 1/3/8 {recall_text}, {milliseconds:.1f} ms of CPU per question")
            for language, language_ranks in sorted(ranks.items()) if len(ranks) > 1 else ():
                print(f"  {language}: {format_recall(language_ranks)}")
            if failures:
                print(f"  failures: {dict(failures)}")


if __name__ == "__main__":
    main(sys.argv[1:])
