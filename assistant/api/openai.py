"""The OpenAI-compatible API, which presents Lense as a model."""

import json
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.http import HttpRequest, StreamingHttpResponse
from ninja import Router

from assistant.answers.noninteractive import submit_noninteractive_question
from assistant.answers.submission import Question
from assistant.api.completions import CompletionResponder, split_question_and_history
from assistant.api.openai_schemas import Completion, CompletionRequest, ListedModel, ModelList, OpenAIErrorResponse
from assistant.conversations.models import WebMode
from lense.config.store import load_config
from lense.core import database
from lense.core.errors import NotFoundError
from lense.llm import model_registry
from lense.web.rest import ApiRequest, Bearer, build_sse_response

ERROR_STATUS_CODES = frozenset({400, 401, 403, 404, 413, 429, 500, 502})

type View = Callable[..., Awaitable[Any]]


def _add_openai_error_handling(view: View) -> View:
    @wraps(view)
    async def convert_error_response(request: HttpRequest, **arguments: Any) -> Any:
        response = await view(request, **arguments)
        if response.status_code >= 400:
            error = json.loads(response.content)
            body = OpenAIErrorResponse.build_from_status(response.status_code, error["code"], error["detail"])
            response.content = body.model_dump_json()
            response.status_code = 400 if response.status_code == 422 else response.status_code
            if response.status_code >= 500:
                response["X-Should-Retry"] = "false"  # otherwise OpenAI's clients repeat the paid searches twice
        return response

    return convert_error_response


router = Router(auth=Bearer("ask"), tags=["OpenAI-compatible"])
router.add_decorator(_add_openai_error_handling, mode="view")


async def _get_model_ids_by_name() -> dict[str, str]:
    """Map each model name that clients use to its ID in the model registry."""
    models = model_registry.get_configured_models(await database.run_in_reader_pool(load_config))
    return {"lense": ""} | {f"lense/{model.label}": model.id for model in models}


async def _resolve_model_id(name: str) -> str:
    models = await _get_model_ids_by_name()
    if name not in models:
        raise NotFoundError(
            f"There is no model of that name. Choose one of these: {', '.join(models)}.", "model_not_found"
        )
    return models[name]


@router.get("/models", response={200: ModelList, ERROR_STATUS_CODES: OpenAIErrorResponse})
async def list_models(request: ApiRequest) -> ModelList:
    """`lense` answers with the default model, or with quotes if there is none."""
    return ModelList(data=[ListedModel(id=name) for name in await _get_model_ids_by_name()])


@router.get("/models/{path:name}", response={200: ListedModel, ERROR_STATUS_CODES: OpenAIErrorResponse})
async def get_model(request: ApiRequest, name: str) -> ListedModel:
    await _resolve_model_id(name)
    return ListedModel(id=name)


@router.post("/chat/completions", response={200: Completion, ERROR_STATUS_CODES: OpenAIErrorResponse})
async def complete_chat(request: ApiRequest, body: CompletionRequest) -> Completion | StreamingHttpResponse:
    """Answers the last message, with citations as annotations. A step that would need approval is declined."""
    text, history = split_question_and_history(body.messages)
    web = WebMode(body.web or ("auto" if body.web_search_options is None else "always"))
    origin = settings.PUBLIC_ORIGIN or f"{request.scheme}://{request.headers.get('Host', '')}"
    question = Question(text, web, await _resolve_model_id(body.model))
    answer = await submit_noninteractive_question(request.auth, question, history)
    responder = CompletionResponder(request.auth, answer, body.model, origin)
    if not body.stream:
        return await responder.build_completion()
    include_usage = bool(body.stream_options and body.stream_options.include_usage)
    return build_sse_response(responder.stream_events(include_usage=include_usage))
