"""The ledger with a million rows: the time to record a call, load its pages, export and verify.

    python -m tests.benchmarks.ledger [--rows N] [--users N] [--days N] [--directory DIR] [--postgresql]

Times are this process's CPU, then the wall clock. On PostgreSQL only the second includes the database's work.
"""

import argparse
import asyncio
import os
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from datetime import timedelta
from itertools import islice

import django
import psutil

from tests.servers import PostgreSQL

ANSWER_ACTIONS = ("model.call", "web.search", "web.read", "web.read", "web.read", "model.call")
PROVIDERS = {"model.call": ("openai", "anthropic"), "web.search": ("brave", "duckduckgo"), "web.read": ("",)}


def generate_outcome_rows(users):
    """Yield outcome rows without end. A few users and hosts account for most of them."""
    from activity.hash_chain import LedgerRow

    rng = random.Random(1)
    while True:
        user = users[int(len(users) * rng.random() ** 2)]
        for action in ANSWER_ACTIONS:
            success = "found" if action == "web.search" else "ok"
            outcome = rng.choices([success, "unavailable", "blocked", "refused", "stopped"], [90, 4, 3, 2, 1])[0]
            row = LedgerRow(user.pk, user.username, "page", action, outcome, rng.choice(PROVIDERS[action]))
            row = row._replace(duration_ms=rng.randrange(80, 3000))
            if action == "web.read":
                yield row._replace(host=f"site{int(20_000 * rng.random() ** 6)}.example")
            elif action == "web.search":
                yield row._replace(count=8, cost=5000 * (row.provider == "brave"))
            else:
                tokens = {"input_tokens": rng.randrange(500, 5000), "output_tokens": rng.randrange(20, 500)}
                yield row._replace(host=f"{row.provider}.example", detail="model-1", cost=4200, **tokens)


def populate_ledger(row_count, user_count, days):
    """Bulk-insert `row_count` correctly chained rows for `user_count` users, spread over `days`."""
    from django.contrib.auth.models import User
    from django.db import connection
    from django.utils import timezone

    from activity import hash_chain, usage

    users = User.objects.bulk_create(User(username=f"user{number}") for number in range(user_count))
    start, step = timezone.now() - timedelta(days=days), timedelta(days=days) / (row_count + 1)
    columns, placeholders = ", ".join(hash_chain.COLUMNS), ", ".join(["%s"] * len(hash_chain.COLUMNS))
    insert = f"INSERT INTO activity_entry ({columns}) VALUES ({placeholders})"
    key = hash_chain.load_hmac_key()
    number, previous, calls = 0, "", islice(generate_outcome_rows(users), row_count // 2)
    while batch := list(islice(calls, 10_000)):
        stored, counts = [], Counter()
        for outcome in batch:
            outcome = outcome._replace(call=number + 1)
            for row in (outcome._replace(outcome="unfinished"), outcome):
                number += 1
                at = start + step * number
                previous = hash_chain.compute_digest(key, previous, number, at, row)
                stored.append([number, connection.ops.adapt_datetimefield_value(at), *row, previous])
            usage_key = outcome._replace(host="", duration_ms=0, input_tokens=0, output_tokens=0, call=1)
            counts[at.date(), usage_key] += 1
            counts[at.date(), usage_key._replace(outcome="unfinished")] += 0
        with hash_chain.open_write_transaction() as cursor:
            cursor.executemany(insert, stored)
            for (day, row), count in counts.items():
                usage.add_usage(cursor, day, row, count)
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")  # as autovacuum would have


def print_timing(label, job, *, repeats=1, divisor=1):
    cpu, wall = [], []
    for _ in range(repeats):
        started = time.process_time(), time.perf_counter()
        job()
        cpu.append(time.process_time() - started[0])
        wall.append(time.perf_counter() - started[1])
    print(f"{label:<62}{min(cpu) * 1000 / divisor:>10.2f} ms{min(wall) * 1000 / divisor:>10.2f} ms", flush=True)


def measure_calls(label, user):
    from activity import ledger
    from activity.actions import LedgerAction
    from lense.core.caller import Caller

    async def record_calls(action):
        for _ in range(80):
            async with ledger.record_call(Caller(user, "page"), action, provider="openai", host="example.org"):
                pass

    for action in (LedgerAction.WEB_READ, LedgerAction.WEB_SEARCH):
        name = f"one {action} call, {label}"
        print_timing(name, lambda action=action: asyncio.run(record_calls(action)), repeats=3, divisor=80)


def measure_pages(row_count):
    from django.contrib.auth.models import User
    from django.test import Client
    from django.utils import timezone

    client = Client(headers={"Host": "localhost"})
    User.objects.filter(username="user0").update(is_staff=True, is_superuser=True)
    client.force_login(User.objects.get(username="user0"))
    day = timezone.now().date() - timedelta(days=20)
    filters = [
        *("", f"before={row_count // 10}", "person=user0", "person=user150", "action=web.search", "action=approval"),
        *("provider=brave", "host=site0.example", "host=openai.example", "host=site19000.example", "outcome=refused"),
        *("outcome=unfinished", f"since={day}&until={day}", "person=user0&action=web.read&outcome=stopped"),
        *("action=web.read&provider=anthropic", "outcome=found&action=model.call", "host=site9.example&outcome=ok"),
        *("action=approval&outcome=ok", "host=openai.example&person=nobody", "outcome=unfinished&action=web.read"),
    ]
    paths = ["/admin/", "/admin/?days=90", "/activity", *(f"/admin/activity/entry/?{query}" for query in filters)]

    def load_page(path):
        assert client.get(path).status_code == 200

    for path in paths:
        print_timing(path.replace("/admin/activity/entry/", "ledger "), lambda path=path: load_page(path), repeats=3)


def measure_export():
    from activity import export, queries

    def run():
        for chunk in export.iter_export_chunks(queries.LedgerFilter(), export.EXPORT_FORMATS["csv"]):
            sizes.append(len(chunk))
            memory.append(psutil.Process().memory_info().rss)

    sizes, memory = [], []
    print_timing("export as CSV", run)
    print(f"  {sum(sizes) / 2**20:.0f} MiB written; memory grew by {(max(memory) - memory[0]) / 2**20:.1f} MiB")


def main(argv):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--users", type=int, default=200)
    parser.add_argument("--days", type=int, default=90)
    parser.add_argument("--directory", help="a data directory to keep, so that the next run can reuse its rows")
    parser.add_argument("--postgresql", action="store_true")
    options = parser.parse_args(argv)
    with ExitStack() as stack:
        directory = options.directory or stack.enter_context(tempfile.TemporaryDirectory())
        url = stack.enter_context(PostgreSQL()).url if options.postgresql else ""
        os.environ.update(LENSE_DATA_DIR=directory, LENSE_DATABASE_URL=url, DJANGO_SETTINGS_MODULE="lense.settings")
        django.setup()
        from django.contrib.auth.models import User

        from activity import verification
        from activity.models import Entry
        from lense.management.base import prepare_database

        prepare_database()
        if not Entry.objects.exists():
            populate_ledger(options.rows, options.users, options.days)
        measure_calls(f"{options.rows:,} rows", User.objects.create(username=f"caller{time.time_ns()}"))
        measure_pages(options.rows)
        measure_export()
        print_timing("verify", lambda: print(f"  {verification.verify_ledger()}"))


if __name__ == "__main__":
    main(sys.argv[1:])
