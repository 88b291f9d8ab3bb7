"""How well POST /api/v1/check separates supported claims from the rest, and its CPU time.

    python -m tests.benchmarks.claims DIRECTORY

DIRECTORY holds truth.json: {id: {claim, evidence: [text], label}}, where a label is supported, partially_supported or
not_supported. CPU time is that of the check alone, measured in this process.
"""

import argparse
import json
import re
import sys
import time
from collections import Counter
from pathlib import Path

from assistant.citations.check import check_claim
from tests.benchmarks.server_context import start_api_server

LABELS = ("supported", "partially_supported", "not_supported")
VERDICTS = ("found", "partial", "not_found", "not_checked")


def compute_auc(positive, negative):
    wins = sum((high > low) + (high == low) / 2 for high in positive for low in negative)
    return wins / len(positive) / len(negative)


def iter_number_variants(claim):
    """Yield each variant of `claim` in which the last digit of one number is increased by 1, 3 or 7, modulo 10."""
    for match in re.finditer(r"\d+(?:[.,]\d+)*", claim):
        for step in (1, 3, 7):
            yield f"{claim[: match.end() - 1]}{(int(match[0][-1]) + step) % 10}{claim[match.end() :]}"


def print_report(items, check):
    by_label = {label: [] for label in LABELS}
    for item in items:
        by_label[item["label"]].append(check(item["claim"], item["evidence"]))
    supported, *rest = ([result["score"] for result in by_label[label]] for label in LABELS)
    print(f"AUC, supported against the rest: {compute_auc(supported, rest[0] + rest[1]):.3f}")
    for label, results in by_label.items():
        counts = Counter(result["verdict"] for result in results)
        shares = ", ".join(f"{name} {counts[name] / len(results):.1%}" for name in VERDICTS)
        print(f"{label} ({len(results)}): {shares}")
    changed = [
        check(claim, item["evidence"])["verdict"] != "found"
        for item in items
        if item["label"] == "supported"
        for claim in iter_number_variants(item["claim"])
    ]
    print(f"not 'found' with one number changed: {sum(changed) / len(changed):.1%} of {len(changed)}")


def measure_cpu_ms(items):
    started = time.process_time()
    for item in items:
        check_claim(item["claim"], item["evidence"])
    return 1000 * (time.process_time() - started) / len(items)


def main(argv):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args(argv).directory
    items = list(json.loads((directory / "truth.json").read_text(encoding="utf-8")).values())
    print(f"{measure_cpu_ms(items):.2f} ms of CPU per claim")
    with start_api_server() as api:

        def check(claim, passages):
            return api.post("/check", json={"claim": claim, "passages": passages}).raise_for_status().json()

        print_report(items, check)


if __name__ == "__main__":
    main(sys.argv[1:])
