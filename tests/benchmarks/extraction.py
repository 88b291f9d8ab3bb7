"""Quality and CPU time of POST /api/v1/fetch on saved pages: python -m tests.benchmarks.extraction CORPUS...

A corpus is a directory of truth.json, corpus.json and pages/ID.*.gz, with score_extraction.py beside it. The pages are
served from loopback to a real Lense, and CPU time is that of all its processes.
"""

import argparse
import gzip
import runpy
import sys
from pathlib import Path

from tests.benchmarks.server_context import allow_site, get_cpu_seconds, start_api_server
from tests.fakes.server import FakeResponse, Server

BATCH_SIZE = 10


def main(argv):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", nargs="+", type=Path)
    corpora = [directory.resolve() for directory in parser.parse_args(argv).corpus]
    responses = {}
    with start_api_server() as api, Server(lambda request: responses[request.path]) as site:
        allow_site(api, site)
        responses["/warm"] = FakeResponse("<p>The first read loads what the others need.</p>")
        _fetch_texts(api, {f"{site.url}/warm": "warm"})
        for corpus in corpora:
            files = {f"/{corpus.name}/{path.name.partition('.')[0]}": path for path in corpus.glob("pages/*.gz")}
            for path, file in files.items():
                responses[path] = FakeResponse(gzip.decompress(file.read_bytes()))
            ids = {site.url + path: path.rpartition("/")[2] for path in sorted(files)}
            before = get_cpu_seconds(api)
            texts = _fetch_texts(api, ids)
            after = get_cpu_seconds(api)
            web, parsers = (1000 * (end - start) / len(ids) for start, end in zip(before, after, strict=True))
            print(f"{_format_scores(corpus, texts)}  CPU ms per page: {parsers:.1f} parsing + {web:.1f} serving")


def _fetch_texts(api, ids):
    urls, texts = list(ids), {}
    for start in range(0, len(urls), BATCH_SIZE):
        response = api.post("/fetch", json={"urls": urls[start : start + BATCH_SIZE], "max_chars": 1_000_000})
        texts |= {ids[page["requested_url"]]: page["text"] for page in response.raise_for_status().json()["pages"]}
    return texts


def _format_scores(corpus, texts):
    scorer = runpy.run_path(str(corpus.parent / "score_extraction.py"))
    truth, metric = scorer["read_json"](corpus / "truth.json"), scorer["read_json"](corpus / "corpus.json")["metric"]
    row = scorer["score"](truth, texts, metric)
    line = "{name:16} {pages:4} pages, {empty} empty  F1 {f1:.3f} (P {precision:.3f}, R {recall:.3f})"
    line = line.format(name=corpus.name, **row)
    if metric != "words":
        return line
    halved = sum(scorer["score_words"]([(entry, texts.get(key, ""))])[1] < 0.5 for key, entry in truth.items())
    return f"{line}  {halved / len(truth):.1%} lose over half"


if __name__ == "__main__":
    main(sys.argv[1:])
