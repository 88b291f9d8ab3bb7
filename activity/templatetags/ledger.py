"""Template filters that format ledger entries."""

from django.template import Library

from activity import currency
from activity.actions import CACHED, OUTBOUND_ACTIONS, REFUSED, UNFINISHED, LedgerAction
from activity.models import Entry

register = Library()
register.filter("dollars", currency.format_usd)

_SUCCESS_OUTCOMES = ("ok", "found", "approved", "allowed_searches")
_NEUTRAL_OUTCOMES = ("empty", "stopped", CACHED, UNFINISHED)
_OUTCOME_LABELS = {"ok": "OK", "sign_in_failed": "Sign-in failed"}
_COUNT_UNITS: dict[str, str] = {
    LedgerAction.WEB_SEARCH: "result",
    LedgerAction.ARCHIVE_IMPORT: "document",
    LedgerAction.ARCHIVE_DELETE: "document",
}


@register.filter("outcome_words")
def format_outcome(outcome: str) -> str:
    return _OUTCOME_LABELS.get(outcome) or outcome.replace("_", " ").capitalize()


@register.filter("tone")
def get_badge_class(entry: Entry) -> str:
    if entry.outcome in _SUCCESS_OUTCOMES:
        return "good"
    if entry.outcome in (REFUSED, "declined", "sign_in_failed"):
        return "warn"
    if entry.action in OUTBOUND_ACTIONS and entry.outcome not in _NEUTRAL_OUTCOMES:
        return "bad" if entry.call else "warn"
    return ""


def _format_amount(entry: Entry) -> str:
    if entry.input_tokens is not None:
        prefix = "about " if entry.tokens_estimated else ""
        return f"{prefix}{entry.input_tokens:,} tokens in, {entry.output_tokens or 0:,} out"
    if entry.count is None or entry.action not in _COUNT_UNITS:
        return ""
    return f"{entry.count:,} {_COUNT_UNITS[entry.action]}{'' if entry.count == 1 else 's'}"


@register.filter("particulars")
def format_details(entry: Entry) -> str:
    if entry.action == LedgerAction.LEDGER_RETENTION:
        return f"Removed rows up to {entry.count}"
    origin = entry.redirected_from and f"redirected from {entry.redirected_from}"
    return " · ".join(filter(None, [entry.detail, origin, _format_amount(entry)]))


@register.filter("duration")
def format_duration(milliseconds: int | None) -> str:
    if milliseconds is None:
        return ""
    return f"{milliseconds} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.1f} s"
