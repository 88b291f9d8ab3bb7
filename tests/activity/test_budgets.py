import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
from django.contrib.auth.models import Group
from django.db import connection

from activity import budgets, ledger, verification
from activity.actions import LedgerAction
from activity.models import Cap, SearchPrice
from lense.core.caller import Caller
from lense.core.errors import LimitExceededError
from tests.fixtures.installation import ROOT


def test_a_daily_cap_says_which_it_is_and_when_it_resets(
    lense, configure, caller, search, set_clock, get_ledger_entries
):
    configure({"web.daily_searches": 2})
    set_clock(2030, 5, 17)
    search(caller)
    assert lense.run_coroutine(budgets.get_remaining_searches(caller)) == 1
    search(caller)
    expected_message = r"your daily cap of 2 searches\. It resets on 18 May at 00:00 UTC"
    with pytest.raises(LimitExceededError, match=expected_message) as error:
        search(caller)
    assert error.value.retry_after == 12 * 3600
    set_clock(2030, 5, 18)
    search(caller)
    assert [entry.outcome for entry in get_ledger_entries("web.search")] == ["found", "found", "limit_reached", "found"]


def test_when_two_caps_are_reached_the_longer_is_named(configure, caller, search, set_clock):
    configure({"web.daily_searches": 1, "web.monthly_searches": 2})
    for day in (30, 31):
        set_clock(2030, 12, day - 1)
        search(caller)
    with pytest.raises(LimitExceededError, match=r"monthly cap of 2 searches\. It resets on 1 January"):
        search(caller)
    set_clock(2031, 1, 1)
    search(caller)


def test_zero_is_no_limit_and_users_have_separate_counters(lense, configure, caller, admin, search):
    configure({"web.daily_searches": 1})
    search(caller)
    search(Caller(admin, "page"))
    with pytest.raises(LimitExceededError):
        search(Caller(caller.user, "api"))
    configure({"web.daily_searches": 0})
    search(caller)
    assert lense.run_coroutine(budgets.get_remaining_searches(caller)) is None


def test_a_users_cap_overrides_the_default(configure, caller, search):
    configure({"web.daily_searches": 1})
    Cap.objects.create(person=caller.user, amount=2)
    search(caller)
    search(caller)
    with pytest.raises(LimitExceededError, match="2 searches"):
        search(caller)


def test_a_group_shares_its_cap(caller, create_user, admin, search):
    colleague, group = create_user("colleague"), Group.objects.create(name="Research")
    group.user_set.add(caller.user, colleague)
    Cap.objects.create(group=group, measure="spend", period="month", amount="0.01")
    search(Caller(admin, "page"))
    search(caller)
    search(Caller(colleague, "page"))
    with pytest.raises(LimitExceededError, match=r"monthly cap of \$0\.01 that the group “Research” shares"):
        search(caller)
    search(caller, "free")
    search(Caller(admin, "page"))


def test_a_search_costs_its_price_override_and_nothing_if_the_provider_rejected_it(caller, search, get_ledger_entries):
    search(caller)
    search(caller, outcome="bad_key")
    SearchPrice.objects.create(name="paid", per_thousand="0.3")
    search(caller)
    assert [entry.cost for entry in get_ledger_entries("web.search")] == [5000, 0, 300]


def test_a_running_call_reserves_its_max_cost_and_refunds_the_rest(lense, configure, caller):
    async def record_model_call(nested_call=None):
        async with ledger.record_call(caller, LedgerAction.MODEL_CALL, max_cost=600_000) as call:
            call.cost = 100_000
            if nested_call:
                await nested_call

    configure({"activity.daily_spend": 1})
    with pytest.raises(LimitExceededError, match=r"could cost more than is left of your daily cap of \$1\.00"):
        lense.run_coroutine(record_model_call(record_model_call()))
    lense.run_coroutine(record_model_call())
    assert [budget.used for budget in budgets.get_caller_budgets(caller) if budget.measure == "spend"] == [200_000]


@pytest.mark.parametrize("cap", [{"web.daily_searches": 50}, {"activity.monthly_spend": 0.5}])
def test_concurrent_processes_cannot_overspend_and_keep_one_chain(configure, cap):
    configure(cap)
    environment = os.environ | {"DJANGO_SETTINGS_MODULE": "lense.settings"}
    if connection.vendor == "postgresql":
        url_template = "postgresql://{USER}@{HOST}:{PORT}/{NAME}"
        environment["LENSE_DATABASE_URL"] = url_template.format(**connection.settings_dict)
    command = [sys.executable, "-m", "tests.activity.search_worker", "40"]
    options = {"env": environment, "cwd": ROOT, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        workers = [stack.enter_context(subprocess.Popen(command, **options)) for _ in range(3)]
        assert [worker.stdout.readline() for worker in workers] == ["ready\n"] * 3
        for worker in workers:
            worker.stdin.close()
        assert sum(int(worker.stdout.read()) for worker in workers) == 50
    assert f"intact: {1 + 50 * 2 + 70} rows" in verification.verify_ledger()
