"""The arguments of each browser action, for models and agents alike."""

from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

from pydantic import BeforeValidator, Field, model_validator
from pydantic.json_schema import WithJsonSchema

from assistant.browser.domain_lists import DomainLists
from assistant.tools.base import ToolArguments
from lense.config.registry import Config
from websearch.errors import RequestRejectedError
from websearch.network.urls import ParsedUrl, parse_url
from websearch.policy.network_rules import build_network_rules
from websearch.policy.secret_detection import reject_secrets_in_url

MAX_INPUT_TEXT_LENGTH = 5000


def _normalize_identifier(value: Any) -> Any:
    """Models write "[e12]", "E12" and "New"."""
    return value.strip("[]# ").lower() if isinstance(value, str) else value


ElementRef = Annotated[
    str, Field(pattern=r"^e[0-9]{1,9}$"), BeforeValidator(_normalize_identifier), WithJsonSchema({"type": "string"})
]
TabId = Annotated[int, Field(ge=0, lt=2**31)]


class TabsArguments(ToolArguments):
    pass


class OpenArguments(ToolArguments):
    url: str
    tab: Annotated[
        TabId | Literal["new"] | None,
        BeforeValidator(_normalize_identifier),
        WithJsonSchema({"type": "string", "description": "A tab's id, or new"}),
    ] = None


class BrowserReadArguments(ToolArguments):
    tab: Annotated[TabId | None, WithJsonSchema({"type": "integer", "description": "Default: the active tab"})] = None
    find: str = Field("", max_length=300, description="Keep only the parts with these words")


class ClickArguments(ToolArguments):
    ref: ElementRef


class TypeArguments(ToolArguments):
    ref: ElementRef
    text: str = Field("", max_length=MAX_INPUT_TEXT_LENGTH)
    enter: bool = False


class PressArguments(ToolArguments):
    key: str = Field(pattern=r"^[ -~]{1,30}$")


class BrowserImportArguments(ToolArguments):
    ref: ElementRef = ""
    url: str = ""

    @model_validator(mode="after")
    def _validate_single_target(self) -> Self:
        if self.ref and self.url:
            raise ValueError("give ref or url, not both")
        return self


def validate_browser_url(url: str, config: Config) -> ParsedUrl:
    """The browser is on the user's network, so of the network rules only the domain lists apply.

    Raises RequestRejectedError.
    """
    parsed_url = parse_url(url)
    reject_secrets_in_url(parsed_url, config.get_secret_values())
    if parsed_url.host in build_network_rules(config).get_service_hosts(parsed_url.port):
        raise RequestRejectedError("The assistant does not open Lense's own pages, or its services.")
    DomainLists.from_config(config).require_host(parsed_url.host)
    return parsed_url


def format_url_with_fragment(parsed_url: ParsedUrl) -> str:
    """Keep the fragment, because single-page apps use it for routing."""
    return (
        f"{parsed_url.url}#{quote(parsed_url.fragment, safe='%/:?@!$&()*+,;=')}"
        if parsed_url.fragment
        else parsed_url.url
    )
