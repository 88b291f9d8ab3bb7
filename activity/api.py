from datetime import datetime
from typing import Annotated

from ninja import Field, Query, Router, Schema

from activity import queries
from activity.actions import LedgerAction
from activity.currency import MICROS_PER_USD
from activity.models import Entry
from lense.core import database
from lense.web.rest import ApiRequest, Bearer

router = Router(auth=Bearer("activity"), tags=["activity"])


class ActivityItemOut(Schema):
    id: int
    at: datetime
    via: str
    action: str
    outcome: str
    provider: str
    host: str
    redirected_from: str
    detail: str
    count: int | None
    input_tokens: int | None
    output_tokens: int | None
    tokens_estimated: bool
    duration_ms: int | None
    cost_usd: float
    cost_estimated: bool

    @staticmethod
    def resolve_cost_usd(entry: Entry) -> float:
        return entry.cost / MICROS_PER_USD

    @staticmethod
    def resolve_cost_estimated(entry: Entry) -> bool:
        return entry.cost > 0


class ActivityPageOut(Schema):
    items: list[ActivityItemOut]
    next_before: int | None


class ActivityQuery(Schema):
    action: LedgerAction | None = None
    before: Annotated[int, Field(ge=1, le=queries.MAX_ROW_ID)] | None = None
    limit: int = Field(100, ge=1, le=1000)


@router.get("/activity", response=ActivityPageOut, summary="Your own activity")
async def own_activity(request: ApiRequest, query: Query[ActivityQuery]) -> dict[str, object]:
    """Newest first. For the next page, pass `next_before` as `before`."""
    ledger_filter = queries.LedgerFilter(person_id=request.auth.authenticated_user.pk, action=query.action or "")
    page = await database.run_in_reader_pool(queries.get_page, ledger_filter, before=query.before, size=query.limit)
    return {"items": page.entries, "next_before": page.next_before}
