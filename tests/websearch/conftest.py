import pytest

from activity.actions import UNFINISHED
from activity.models import Entry
from lense.core.caller import Caller
from websearch.gateway import Gateway


@pytest.fixture
def load_gateway(user):
    """Return a function that loads a gateway for `user` with the current settings."""
    return lambda user=user, **options: Gateway.load_for_caller(Caller(user, "api"), **options)


@pytest.fixture
def get_ledger_rows(lense):
    """`get_ledger_rows("action", "outcome")` returns those columns of each finished search, fetch and model call."""
    entries = Entry.objects.filter(action__in=["web.search", "web.read", "model.call"]).exclude(outcome=UNFINISHED)
    return lambda *columns: list(entries.order_by("id").values_list(*columns))
