"""The CPU time that the OpenAI-compatible client spends on one answer of 150 tokens, 10 ms apart."""

import argparse
import asyncio
import multiprocessing
import os
import statistics
import sys
import time

TOKEN_COUNT, TOKEN_SECONDS = 150, 0.01


def serve_model(url_queue):
    from tests.fakes.model import Say, ScriptedModel

    with ScriptedModel() as server:
        server.respond = lambda body: Say("word " * TOKEN_COUNT, pause=TOKEN_SECONDS)
        url_queue.put(server.base_url)
        server.server.closed.wait()


async def measure_cpu(base_url, answer_count, concurrency):
    from lense.llm import client
    from tests.lense.llm.request_helpers import REQUEST, build_model

    async def count_events():
        return len([event async for event in client.stream_response(build_model(base_url), REQUEST)])

    cpu_times = []
    for _ in range(answer_count + 1):
        started = time.process_time()
        event_counts = await asyncio.gather(*(count_events() for _ in range(concurrency)))
        cpu_times.append((time.process_time() - started) * 1000 / concurrency)
    cpu_ms = statistics.median(cpu_times[1:])
    print(f"{concurrency} at once: {cpu_ms:.1f} ms of CPU and {event_counts[0]} events per answer")


def main(argv):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=int, default=5)
    answer_count = parser.parse_args(argv).answers
    url_queue = multiprocessing.Queue()
    multiprocessing.Process(target=serve_model, args=(url_queue,), daemon=True).start()

    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    base_url = url_queue.get()
    for concurrency in (1, 20):
        asyncio.run(measure_cpu(base_url, answer_count, concurrency))


if __name__ == "__main__":
    main(sys.argv[1:])
