from datetime import UTC, datetime

import pytest
from django.utils import timezone

from activity import ledger, prices
from activity.actions import LedgerAction
from lense.core.caller import Caller


@pytest.fixture
def caller(user):
    return Caller(user, "page")


@pytest.fixture
def set_clock(monkeypatch):
    """`set_clock(2030, 5, 17)` makes it noon on that day, in UTC."""
    return lambda *day: monkeypatch.setattr(timezone, "now", lambda: datetime(*day, 12, tzinfo=UTC))


@pytest.fixture
def search(lense, monkeypatch):
    """`search(caller)` is one recorded search. The provider "paid" lists $5 for 1,000."""
    monkeypatch.setitem(prices.SEARCH_LIST_PRICES, "paid", 5)

    async def record_search(caller, provider, outcome):
        async with ledger.record_call(caller, LedgerAction.WEB_SEARCH, provider=provider) as call:
            call.outcome, call.count = outcome, 3

    return lambda caller, provider="paid", outcome="found": lense.run_coroutine(
        record_search(caller, provider, outcome)
    )
