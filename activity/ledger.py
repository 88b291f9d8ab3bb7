"""Records events and calls. No function accepts a query, a path or content: only names, hosts, outcomes and numbers."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import date

from django.db.backends.utils import CursorWrapper

from activity import budgets, hash_chain, prices, usage
from activity.actions import UNFINISHED, LedgerAction
from activity.hash_chain import LedgerRow
from lense.core import database
from lense.core.caller import Caller
from lense.core.errors import LenseError

BILLED_SEARCH_OUTCOMES = ("ok", "found", "empty", "stopped")  # providers do not bill rejected requests


def _build_row(caller: Caller, action: LedgerAction, outcome: str, provider: str, host: str, detail: str) -> LedgerRow:
    name = caller.user.get_username() if caller.user else ""
    return LedgerRow(budgets.get_user_id(caller), name, caller.via, action.value, str(outcome), provider, host, detail)


def _write_row(cursor: CursorWrapper, row: LedgerRow) -> tuple[LedgerRow, date]:
    row, at = hash_chain.append_row(cursor, row)
    usage.add_usage(cursor, at.date(), row)
    return row, at.date()


def record_event(
    caller: Caller,
    action: LedgerAction,
    outcome: str,
    *,
    provider: str = "",
    host: str = "",
    detail: str = "",
    count: int | None = None,
) -> None:
    """Write one row, inside the current transaction if there is one. It counts against no cap."""
    with hash_chain.open_write_transaction() as cursor:
        _write_row(cursor, _build_row(caller, action, outcome, provider, host, detail)._replace(count=count))


async def record_event_async(
    caller: Caller,
    action: LedgerAction,
    outcome: str,
    *,
    provider: str = "",
    host: str = "",
    detail: str = "",
    count: int | None = None,
) -> None:
    await database.run_in_writer_pool(
        record_event, caller, action, outcome, provider=provider, host=host, detail=detail, count=count
    )


@dataclass
class CallResult:
    """The fields of the outcome row, set by the code that makes the call."""

    host: str
    outcome: str = "ok"
    count: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    tokens_estimated: bool = False
    cost: int = 0  # of model tokens, in micros; the recorder adds search fees
    provider_search_outcomes: list[str] = field(default_factory=list)  # one per provider-side search


class _CallRecorder:
    """Writes a call's intent and outcome. Both run on database threads, and a cancelled task waits for neither."""

    def __init__(self, intent: LedgerRow, max_provider_searches: int) -> None:
        self._intent = intent
        self._is_search = intent.action == LedgerAction.WEB_SEARCH
        self._reserved_search_count = 1 if self._is_search else max_provider_searches
        self._search_cost = 0
        self._intent_date: date | None = None  # set once the intent is written
        self._closed = False
        self._lock = threading.Lock()

    def write_intent(self) -> None:
        with self._lock:
            if self._closed:
                return
            user_id, search_count = self._intent.person_id, self._reserved_search_count
            with hash_chain.open_write_transaction() as cursor:
                self._search_cost = prices.get_search_cost(self._intent.provider) if search_count else 0
                intent = self._intent._replace(cost=self._intent.cost + search_count * self._search_cost)
                limit_error = budgets.find_limit_error(cursor, user_id, searches=search_count, spend=intent.cost)
                if limit_error:  # the row has no host, because no request was sent
                    _write_row(cursor, intent._replace(outcome=limit_error.outcome, host="", cost=0))
                else:
                    intent, day = _write_row(cursor, intent)
                    cursor.execute("INSERT INTO activity_opencall (call) VALUES (%s)", [intent.call])
                    budgets.charge_usage(cursor, user_id, day, searches=search_count, spend=intent.cost)
            if limit_error:
                raise limit_error
            self._intent, self._intent_date = intent, day

    def write_outcome(self, call: CallResult, duration_ms: int) -> None:
        with self._lock:
            self._closed = True
            if self._intent_date is None:
                return
            intent, rows = self._intent, self._build_outcome_rows(call, duration_ms)
            searches = sum(row.action == LedgerAction.WEB_SEARCH for row in rows) - self._reserved_search_count
            spend = sum(row.cost for row in rows) - intent.cost
            with hash_chain.open_write_transaction() as cursor:
                usage.add_usage(cursor, self._intent_date, intent, multiplier=-1)
                for row in rows:
                    _write_row(cursor, row)
                cursor.execute("DELETE FROM activity_opencall WHERE call = %s", [intent.call])
                budgets.charge_usage(cursor, intent.person_id, self._intent_date, searches=searches, spend=spend)

    def _get_billed_cost(self, outcome: str) -> int:
        return self._search_cost if outcome in BILLED_SEARCH_OUTCOMES else 0

    def _build_outcome_rows(self, call: CallResult, duration_ms: int) -> list[LedgerRow]:
        search_rows = [
            self._intent._replace(
                action=LedgerAction.WEB_SEARCH.value,
                outcome=outcome,
                detail="hosted",
                cost=self._get_billed_cost(outcome),
            )
            for outcome in call.provider_search_outcomes
        ]
        call_row = self._intent._replace(
            outcome=str(call.outcome),
            host=call.host,
            redirected_from=self._intent.host if self._intent.host != call.host else "",
            count=call.count,
            input_tokens=call.input_tokens,
            output_tokens=call.output_tokens,
            tokens_estimated=call.tokens_estimated,
            duration_ms=duration_ms,
            cost=call.cost + (self._get_billed_cost(call.outcome) if self._is_search else 0),
        )
        return [*search_rows, call_row]


@asynccontextmanager
async def record_call(
    caller: Caller,
    action: LedgerAction,
    *,
    provider: str = "",
    host: str = "",
    detail: str = "",
    max_cost: int = 0,
    max_provider_searches: int = 0,
) -> AsyncIterator[CallResult]:
    """Check the caps and write the intent before the block runs. Write the outcome however the block exits.

    `max_cost` and `max_provider_searches` are reserved against the caps until the call ends.
    """
    intent = _build_row(caller, action, UNFINISHED, provider, host, detail)._replace(cost=max_cost)
    recorder = _CallRecorder(intent, max_provider_searches)
    result, start_time = CallResult(host), time.monotonic()
    try:
        await database.run_in_writer_pool(recorder.write_intent)
        yield result
    except asyncio.CancelledError, GeneratorExit:
        result.outcome = "stopped"
        raise
    except Exception as error:
        result.outcome = error.outcome if isinstance(error, LenseError) else "failed"
        raise
    finally:
        duration_ms = round((time.monotonic() - start_time) * 1000)
        await database.run_in_writer_pool(recorder.write_outcome, result, duration_ms)
