"""The subset of OpenAI's Chat Completions schemas that Lense supports."""

from typing import Any, Literal

from pydantic import BaseModel, Field

MAX_MESSAGE_COUNT = 5000


class ContentPart(BaseModel):
    type: str = Field(description="Only text.", max_length=40)
    text: str = ""


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[ContentPart] | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class CompletionRequest(BaseModel):
    """Other fields, such as `temperature` and `tools`, are accepted and have no effect."""

    model: str = Field("lense", max_length=300)
    messages: list[ChatMessage] = Field(min_length=1, max_length=MAX_MESSAGE_COUNT)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    web: Literal["auto", "always", "never"] | None = Field(None, description="A Lense extension. Default: auto.")
    web_search_options: dict[str, Any] | None = Field(None, description="Its presence means `web: always`.")
    n: Literal[1] | None = None
    tool_choice: Literal["auto", "none"] | None = None
    response_format: dict[Literal["type"], Literal["text"]] | None = None


class UrlCitation(BaseModel):
    url: str
    title: str
    start_index: int
    end_index: int


class Annotation(BaseModel):
    type: Literal["url_citation"] = "url_citation"
    url_citation: UrlCitation


class CompletionMessage(BaseModel):
    role: Literal["assistant"] = "assistant"
    content: str
    refusal: None = None
    annotations: list[Annotation]


class CompletionChoice(BaseModel):
    index: int = 0
    message: CompletionMessage
    finish_reason: Literal["stop", "length"]
    logprobs: None = None


class CompletionUsage(BaseModel):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class Completion(BaseModel):
    id: str
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str
    choices: list[CompletionChoice]
    usage: CompletionUsage


class ListedModel(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "lense"


class ModelList(BaseModel):
    object: Literal["list"] = "list"
    data: list[ListedModel]


class OpenAIErrorDetail(BaseModel):
    message: str
    type: str
    param: None = None
    code: str


class OpenAIErrorResponse(BaseModel):
    error: OpenAIErrorDetail

    @classmethod
    def build_from_status(cls, status: int, code: str, message: str) -> OpenAIErrorResponse:
        error_types = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
        error_type = "server_error" if status >= 500 else error_types.get(status, "invalid_request_error")
        return cls(error=OpenAIErrorDetail(message=message, type=error_type, code=code))
