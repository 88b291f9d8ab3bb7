"""Model calls with cap checks and ledger rows. The higher apps call models only through this module."""

from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace
from functools import partial

from activity import budgets, ledger, prices
from activity.actions import LedgerAction
from lense.core import database
from lense.core.caller import Caller
from lense.llm import client, context_window
from lense.llm.messages import FinishedRequest, ModelEvent, ModelRequest, ModelResponse, ReasoningDelta, TextDelta
from lense.llm.model_registry import LanguageModel


class _RequestRecorder:
    """Keeps one ledger call open for the current HTTP request of a model call."""

    def __init__(self, caller: Caller, model: LanguageModel, request: ModelRequest, price: prices.TokenPrice) -> None:
        self._price = price
        input_tokens = context_window.estimate_request_tokens(request) if price.input else 0
        self._build_call = partial(
            ledger.record_call,
            caller,
            LedgerAction.MODEL_CALL,
            provider=model.provider,
            host=model.host,
            detail=model.name,
            max_cost=price.compute_cost(input_tokens, request.max_tokens),
            max_provider_searches=request.max_provider_searches,
        )
        self._charged_input_tokens = self._charged_output_tokens = 0
        self.exit_stack = AsyncExitStack()

    async def open_call(self) -> None:
        self._call = await self.exit_stack.enter_async_context(self._build_call())

    async def record_resend(self, previous_request: FinishedRequest) -> None:
        """Write the outcome of `previous_request`, then check the caps and write the intent of the next one."""
        self._call.outcome = previous_request.outcome
        if previous_request.input_tokens:
            self._charge_tokens(previous_request.input_tokens, previous_request.output_tokens)
        await self.exit_stack.aclose()
        await self.open_call()

    def charge_response(self, response: ModelResponse) -> None:
        """Charge the tokens of `response` that no earlier request was charged for."""
        self._charge_tokens(
            max(0, response.input_tokens - self._charged_input_tokens),
            max(0, response.output_tokens - self._charged_output_tokens),
        )
        self._call.tokens_estimated = response.tokens_estimated
        self._call.provider_search_outcomes = [
            "failed" if search.error_message else "ok" for search in response.searches
        ]

    def _charge_tokens(self, input_tokens: int, output_tokens: int) -> None:
        self._call.input_tokens, self._call.output_tokens = input_tokens, output_tokens
        self._call.cost = self._price.compute_cost(input_tokens, output_tokens)
        self._charged_input_tokens += input_tokens
        self._charged_output_tokens += output_tokens


def _estimate_partial_response(request: ModelRequest, fragments: list[str]) -> ModelResponse:
    """Providers bill a stopped or incomplete response, but do not report its token counts."""
    input_tokens = context_window.estimate_request_tokens(request)
    output_tokens = context_window.estimate_tokens("".join(fragments))
    return ModelResponse(input_tokens=input_tokens, output_tokens=output_tokens, tokens_estimated=True)


async def _apply_search_limit(caller: Caller, request: ModelRequest) -> ModelRequest:
    remaining_count = await budgets.get_remaining_searches(caller) if request.max_provider_searches else None
    if remaining_count is None:
        return request
    return replace(request, max_provider_searches=min(request.max_provider_searches, remaining_count))


async def stream_model(caller: Caller, model: LanguageModel, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
    """The ModelResponse is yielded after the outcome row is written, so a consumer may stop there."""
    request = await _apply_search_limit(caller, request)
    price = await database.run_in_reader_pool(prices.get_token_price, model)
    response: ModelResponse | None = None
    fragments: list[str] = []
    recorder = _RequestRecorder(caller, model, request, price)
    async with recorder.exit_stack:
        await recorder.open_call()
        was_rejected = False
        try:
            async with aclosing(client.stream_response(model, request, recorder.record_resend)) as events:
                async for event in events:
                    if isinstance(event, ModelResponse):
                        response = event
                        continue
                    if isinstance(event, TextDelta | ReasoningDelta):
                        fragments.append(event.text)
                    yield event
        except Exception:
            was_rejected = not fragments
            raise
        finally:
            if not was_rejected:
                recorder.charge_response(response or _estimate_partial_response(request, fragments))
    if response:
        yield response


async def call_model(caller: Caller, model: LanguageModel, request: ModelRequest) -> ModelResponse:
    [response] = [event async for event in stream_model(caller, model, request) if isinstance(event, ModelResponse)]
    return response
