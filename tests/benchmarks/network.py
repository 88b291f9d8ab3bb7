"""CPU time of one SSRF-protected fetch from loopback: python -m tests.benchmarks.network [--count N]"""

import argparse
import gzip
import random
import sys
import tempfile
import time
from pathlib import Path

from django.conf import settings

from tests.fakes.server import FakeResponse
from tests.fixtures.web import Authority, Web
from websearch.network.client import fetch
from websearch.network.rules import Rules


def main(argv):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    count = parser.parse_args(argv).count
    page = random.Random(0).randbytes(50_000).hex().encode()
    responses = {
        "plain": FakeResponse(page),
        "gzip": FakeResponse(gzip.compress(page), headers={"Content-Encoding": "gzip"}),
    }
    with tempfile.TemporaryDirectory() as directory:
        web = Web(Authority(Path(directory, "ca.pem")))
        settings.configure(LENSE_NETWORK=web.network)
        with web.servers["http"], web.servers["https"]:
            for scheme in web.servers:
                for name, response in responses.items():
                    url = web.add_page(f"{scheme}://example.org/{name}", response)
                    first, mean = _measure_cpu_ms(url, 1), _measure_cpu_ms(url, count)
                    print(f"{scheme:5} {name:5} 100 kB: first {first:5.1f} ms, then {mean:.2f} ms")


def _measure_cpu_ms(url, count):
    start = time.thread_time()  # excludes the server's threads and the DNS lookup's
    for _ in range(count):
        fetch(url, Rules(), timeout=10)
    return (time.thread_time() - start) / count * 1000


if __name__ == "__main__":
    main(sys.argv[1:])
