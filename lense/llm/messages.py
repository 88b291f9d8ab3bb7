"""Provider-independent request, response and stream event types."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal

type Json = dict[str, Any]


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Json  # a JSON schema


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Json | None  # None if the model's JSON was malformed


@dataclass(frozen=True)
class ModelTurn:
    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()  # an assistant's calls, or the one call that a tool turn answers
    images: tuple[bytes, ...] = ()  # PNG
    replay: Json | None = None  # the `replay` of the ModelResponse that this turn came from


@dataclass(frozen=True)
class ModelRequest:
    turns: tuple[ModelTurn, ...]
    tools: tuple[ToolSpec, ...] = ()
    requires_tool_call: bool = False
    max_tokens: int = 4096
    max_provider_searches: int = 0  # the limit on provider-side searches
    allow_domains: tuple[str, ...] = ()  # for provider-side searches, if the provider supports domain filters
    block_domains: tuple[str, ...] = ()


@dataclass(frozen=True)
class ProviderSideSearch:
    query: str
    error_message: str = ""


@dataclass(frozen=True)
class ProviderSideCitation:
    url: str
    title: str
    excerpt: str
    end: int  # the end offset of the cited text in ModelResponse.text
    site: str = ""  # set if `url` is the provider's redirect URL


@dataclass(frozen=True)
class TextDelta:
    text: str


@dataclass(frozen=True)
class ReasoningDelta:
    text: str


@dataclass(frozen=True)
class TextRetraction:
    """Discard the preceding TextDeltas: they were reasoning, or a tool call written as text."""


@dataclass(frozen=True)
class ModelResponse:
    """The last event of every successful stream."""

    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    input_tokens: int = 0
    output_tokens: int = 0
    tokens_estimated: bool = False  # the server reported no valid counts
    hit_length_limit: bool = False
    replay: Json | None = field(default=None, repr=False)  # must be sent back to the vendor with `calls`
    searches: tuple[ProviderSideSearch, ...] = ()
    citations: tuple[ProviderSideCitation, ...] = ()
    suggestions_html: str = ""  # Gemini's Search Suggestions, to be shown with the answer


@dataclass(frozen=True)
class FinishedRequest:
    """An HTTP request followed by another in the same model call. ModelResponse's token counts include these."""

    outcome: str  # for the ledger
    input_tokens: int = 0
    output_tokens: int = 0


type ModelEvent = TextDelta | ReasoningDelta | TextRetraction | ModelResponse
type ResendHook = Callable[[FinishedRequest], Awaitable[None]]  # raises to prevent the next request
