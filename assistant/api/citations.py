import asyncio
from typing import Annotated, Literal

from ninja import Router
from pydantic import BaseModel, Field

from assistant.citations.check import check_claim
from lense.core.errors import InvalidInputError
from lense.web.rest import ApiRequest, Bearer

MAX_TOTAL_PASSAGE_LENGTH = 1_000_000

router = Router(auth=Bearer(), tags=["Evidence"])


class ClaimIn(BaseModel):
    claim: Annotated[str, Field(pattern=r"\S", max_length=5000)]
    passages: Annotated[list[str], Field(max_length=200)]


class CheckOut(BaseModel):
    verdict: Literal["found", "partial", "not_found", "not_checked"]
    score: float
    missing: list[str]
    quote: str


@router.post("/check", response=CheckOut)
async def check_citation(request: ApiRequest, body: ClaimIn) -> CheckOut:
    """Checks whether the passages support the claim. It does not judge whether the claim is true."""
    if sum(map(len, body.passages)) > MAX_TOTAL_PASSAGE_LENGTH:
        raise InvalidInputError(f"The passages can have {MAX_TOTAL_PASSAGE_LENGTH:,} characters in all.")
    result = await asyncio.to_thread(check_claim, body.claim, body.passages)
    return CheckOut.model_validate(result, from_attributes=True)
