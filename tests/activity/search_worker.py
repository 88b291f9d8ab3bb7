"""A subprocess that attempts concurrent searches after reading a line, and prints how many were allowed."""

import asyncio
import sys

import django


async def try_searches(count):
    from activity import ledger
    from activity.actions import LedgerAction
    from lense.core.caller import CONSOLE
    from lense.core.errors import LimitExceededError

    async def try_search():
        try:
            async with ledger.record_call(CONSOLE, LedgerAction.WEB_SEARCH, provider="openai"):
                return True
        except LimitExceededError:
            return False

    print("ready", flush=True)
    sys.stdin.readline()
    print(sum(await asyncio.gather(*(try_search() for _ in range(count)))))


if __name__ == "__main__":
    django.setup()
    asyncio.run(try_searches(int(sys.argv[1])))
