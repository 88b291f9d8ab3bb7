"""The archive's speed, and how well it separates questions about its documents from questions for the web.

    python -m tests.benchmarks.archive speed [--passages 100000]
    python -m tests.benchmarks.archive matching [ARCHIVE_DIRECTORY UNRELATED_DIRECTORY]

LENSE_TEST_DATABASE=postgresql runs it on PostgreSQL. The directories are laid out as for tests.benchmarks.ranking.
"""

import argparse
import asyncio
import gzip
import itertools
import json
import os
import random
import statistics
import sys
import time
from functools import partial
from pathlib import Path

import django

from tests.assistant.archive import relevance_dataset
from tests.assistant.archive.samples import build_pdf

VOCABULARY_SIZE = 50_000
PASSAGES_PER_DOCUMENT = 500


class TextGenerator:
    """Generates random words with a Zipf distribution. The most frequent is in nearly every passage."""

    def __init__(self):
        self.random = random.Random(1)
        syllables = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aeiou"]
        self.words = ["".join(self.random.choices(syllables, k=3)) + "k" for _ in range(VOCABULARY_SIZE)]
        self.weights = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY_SIZE + 1)))

    def generate_text(self, word_count):
        return " ".join(self.random.choices(self.words, cum_weights=self.weights, k=word_count))

    def generate_document(self, passage_count):
        return "\n\n".join(f"{self.generate_text(60)}." for _ in range(passage_count))


def create_caller(name):
    from django.contrib.auth.models import User

    from lense.core.caller import Caller

    return Caller(User.objects.create_user(name), "api")


def ingest_document(caller, name, content):
    from assistant.archive.ingestion import add_document

    return asyncio.run(add_document(caller, name=name, content=content))


def format_times(times):
    return f"{statistics.median(times):.1f} / {statistics.quantiles(times, n=20)[-1]:.1f}"


def print_timings(label, job, inputs):
    wall, cpu = [], []
    for value in inputs:
        started = time.perf_counter(), time.thread_time()
        job(value)
        wall.append(1000 * (time.perf_counter() - started[0]))
        cpu.append(1000 * (time.thread_time() - started[1]))
    print(f"{label}: median / p95 {format_times(wall)} ms ({format_times(cpu)} ms of CPU in this process)", flush=True)


def measure_speed(options):
    from assistant.archive import retrieval
    from assistant.archive.help_index import get_help_index
    from assistant.archive.relevance import RelevanceThreshold
    from assistant.archive.search import ArchiveSearcher

    def search_archive(caller, query):
        ArchiveSearcher.load_for_caller(caller).search_passages(query)

    generator = TextGenerator()
    large, small, empty = map(create_caller, ("large", "small", "empty"))
    for number in range(options.passages // PASSAGES_PER_DOCUMENT):
        ingest_document(large, f"{number}.txt", generator.generate_document(PASSAGES_PER_DOCUMENT).encode())
    ingest_document(small, "own.txt", generator.generate_document(PASSAGES_PER_DOCUMENT).encode())
    queries = {
        "natural queries": [generator.generate_text(generator.random.randint(1, 8)) for _ in range(200)],
        "only common words": [" ".join(generator.random.sample(generator.words[:40], 1 + n % 6)) for n in range(100)],
    }
    for caller, (label, samples) in itertools.product((large, small), queries.items()):
        print_timings(f"{caller.user} archive, {label}", partial(search_archive, caller), samples)
    started = time.process_time()
    get_help_index()
    print(f"indexing Help: {1000 * (time.process_time() - started):.0f} ms of CPU")
    questions = relevance_dataset.FOR_THE_WEB * 4
    requests = [retrieval.RetrievalRequest(question, RelevanceThreshold.STRICT, 20_000) for question in questions]
    for caller in (empty, large):
        prefetch = partial(retrieval.prefetch_passages, caller, ArchiveSearcher.load_for_caller(caller))
        print_timings(f"no match, {caller.user} archive", prefetch, requests)
    book = build_pdf("\n".join(f"{generator.generate_text(10)}." for _ in range(45)) for _ in range(300))
    started = time.perf_counter()
    document = ingest_document(large, "book.pdf", book)
    print(f"300-page PDF, {document.passage_count} passages: searchable in {time.perf_counter() - started:.2f} s")


def print_match_count(label, searcher, get_threshold, questions, *, expected):
    mistakes = [query for query in questions if bool(searcher.search_passages(query, get_threshold(query))) != expected]
    match_count = len(questions) - len(mistakes) if expected else len(mistakes)
    print(f"{label}: {match_count} of {len(questions)} match", mistakes[:10])


def load_questions(directory):
    return [item["question"] for item in json.loads((directory / "truth.json").read_text(encoding="utf-8")).values()]


def measure_matching(options):
    from assistant.archive.help_index import get_help_index
    from assistant.archive.relevance import RelevanceThreshold, select_prefetch_threshold
    from assistant.archive.search import ArchiveSearcher

    moderate, strict = RelevanceThreshold.MODERATE, RelevanceThreshold.STRICT
    files = {name: text.encode() for name, text in relevance_dataset.ARCHIVE.items()}
    datasets = [(files, relevance_dataset.FOR_THE_ARCHIVE, relevance_dataset.FOR_THE_WEB)]
    if options.directories:
        related_directory, unrelated_directory = options.directories
        files = {path.stem: gzip.decompress(path.read_bytes()) for path in related_directory.glob("pages/*.txt.gz")}
        unrelated = load_questions(unrelated_directory) + relevance_dataset.FOR_THE_WEB
        datasets.append((files, load_questions(related_directory), unrelated))
    for number, (files, related, unrelated) in enumerate(datasets):
        caller = create_caller(f"user{number}")
        for name, content in files.items():
            ingest_document(caller, name, content)
        searcher = ArchiveSearcher.load_for_caller(caller)
        for mode, get_threshold in (("prefetch", select_prefetch_threshold), ("tool", lambda _: moderate)):
            label = f"{len(files)} documents, {mode}"
            print_match_count(f"{label}, related questions", searcher, get_threshold, related, expected=True)
            print_match_count(f"{label}, web questions", searcher, get_threshold, unrelated, expected=False)
    print_help_count = partial(print_match_count, searcher=get_help_index(), get_threshold=lambda _: strict)
    print_help_count("Help, related questions", questions=relevance_dataset.FOR_HELP, expected=True)
    print_help_count("Help, other questions", questions=unrelated + related, expected=False)


def main(argv):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["speed", "matching"])
    parser.add_argument("directories", nargs="*", type=Path)
    parser.add_argument("--passages", type=int, default=100_000)
    options = parser.parse_args(argv)
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from lense.management.base import prepare_database
    from websearch.reading import pool

    prepare_database()
    try:
        {"speed": measure_speed, "matching": measure_matching}[options.measure](options)
    finally:
        pool.stop_pool()


if __name__ == "__main__":
    main(sys.argv[1:])
