"""Maps error responses and connection failures to a ModelError whose message names the cause and the fix."""

import json
import re
import socket
import ssl
from collections.abc import Iterator
from urllib.parse import urlsplit

from lense.llm.errors import ContextOverflowError, ModelError, ToolsRejectedError
from lense.llm.model_registry import LanguageModel

MODEL_SETTINGS_LABEL = "Settings › AI assistant › Models"
MAX_EXCERPT_LENGTH = 160

_CONTEXT_OVERFLOW_PATTERN = re.compile(
    r"context[ _](length|size|window)|prompt is too long|input token count.*exceeds|reduce the length", re.I
)
_CONTEXT_WINDOW_PATTERN = re.compile(
    r'(?:"n_ctx": ?|n_ctx: |maximum context length is |context length of (?:only )?|context size \(|tokens > '
    r"|tokens allowed \()(\d{3,8})"
)
_TOOLS_UNSUPPORTED_PATTERN = re.compile(
    r"(not support|n't support|unsupported|unrecogni[sz]ed|no endpoints found)[^.]{0,40}(tool|function)"
    r"|(tool|function)[^.]{0,40}(not supported|not enabled|unsupported)|--enable-auto-tool-choice|--jinja",
    re.I,
)
_IMAGES_UNSUPPORTED_PATTERN = re.compile(
    r"(image|vision|multimodal).{0,60}support|support.{0,40}(image|vision)|not a multimodal", re.I
)
_INSUFFICIENT_CREDIT_PATTERN = re.compile(r"insufficient[_ ](quota|credit|balance)|credit[_ ]balance|spend_limit", re.I)
_INVALID_API_KEY_PATTERN = re.compile(r"api[ _]key (not valid|expired)|(invalid|incorrect)[ _]api[ _]key", re.I)
_MODEL_NOT_FOUND_PATTERN = re.compile(
    r"model_not_found|\bmodels?\b.{0,200}(not found|does not exist)|(invalid|unknown|not a valid) model|\"model: ", re.I
)


def map_error_response(model: LanguageModel, status: int, body: str, *, had_tools: bool = False) -> ModelError:
    """`status` is 200 for an error that arrived inside a stream."""
    body, server = body[:4000], _get_server_netloc(model)
    if _INSUFFICIENT_CREDIT_PATTERN.search(body) or status == 402:
        return ModelError(f"The account at {server} is out of credit. Top it up with the provider.", "out_of_credit")
    if status in (401, 403) or _INVALID_API_KEY_PATTERN.search(body):
        problem = "refused the API key" if model.api_key else "wants an API key"
        return ModelError(f"{server} {problem}. An admin can enter one in {MODEL_SETTINGS_LABEL}.", "bad_key")
    if status == 429:
        return ModelError(f"{server} reports that a rate limit was exceeded. Try again in a minute.", "rate_limited")
    if _CONTEXT_OVERFLOW_PATTERN.search(body) or status == 413:
        window = int(match[1]) if (match := _CONTEXT_WINDOW_PATTERN.search(body)) else None
        message = f"This is too long for {model.name}. Shorten it, or start a new conversation."
        return ContextOverflowError(message, window)
    if had_tools and _TOOLS_UNSUPPORTED_PATTERN.search(body):
        return ToolsRejectedError(f"{model.name} cannot call tools on {server}.{_format_error_excerpt(model, body)}")
    if _IMAGES_UNSUPPORTED_PATTERN.search(body):
        message = f"{model.name} does not support images. An admin can choose another in {MODEL_SETTINGS_LABEL}."
        return ModelError(message, "no_images")
    if _MODEL_NOT_FOUND_PATTERN.search(body):
        advice = f"List models, in {MODEL_SETTINGS_LABEL}, shows those it has."
        return ModelError(f"{server} has no model named “{model.name}”. {advice}", "misconfigured")
    return _map_status_code(model, status, body)


def _map_status_code(model: LanguageModel, status: int, body: str) -> ModelError:
    server = _get_server_netloc(model)
    if status in (404, 405):
        return build_invalid_endpoint_error(model)
    if 300 <= status < 400:
        message = f"{server} redirects, and Lense does not follow. Enter the final URL in {MODEL_SETTINGS_LABEL}."
        return ModelError(message, "misconfigured")
    if status == 407:
        return _build_proxy_error(model)
    excerpt = _format_error_excerpt(model, body)
    if 400 <= status < 500:
        return ModelError(f"{server} rejected the request (HTTP {status}).{excerpt}", "rejected")
    status_note = f" (HTTP {status})" if status != 200 else ""
    return ModelError(f"{server} failed or is busy{status_note}. Try again shortly.{excerpt}")


def build_invalid_endpoint_error(model: LanguageModel) -> ModelError:
    lacks_version = model.provider == "openai-compatible" and not model.base_url.endswith("/v1")
    advice = "Most base URLs end in /v1: try adding it" if lacks_version else "Check the URL and the provider"
    message = f"{_get_server_netloc(model)} has no model API at that URL. {advice} in {MODEL_SETTINGS_LABEL}."
    return ModelError(message, "misconfigured")


def build_incomplete_response_error(model: LanguageModel) -> ModelError:
    return ModelError(f"The response from {model.name} is incomplete. Try again.", "cut_off")


def map_connection_error(model: LanguageModel, error: BaseException) -> ModelError:
    """Match on exception class names, which are the same in httpx and in the vendor SDKs' httpx2."""
    causes, server = list(_iter_error_causes(error)), _get_server_netloc(model)
    class_names = {type(cause).__name__ for cause in causes}
    if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes):
        message = f"The certificate of {server} is not trusted. For a private authority, set SSL_CERT_FILE."
        return ModelError(message, "misconfigured")
    if "ProxyError" in class_names:
        return _build_proxy_error(model)
    if "SSLError" in class_names:
        return ModelError(f"{server} does not support HTTPS. Try http:// in {MODEL_SETTINGS_LABEL}.", "misconfigured")
    if "InvalidURL" in class_names or any(isinstance(cause, socket.gaierror) for cause in causes):
        return ModelError(f"The host {server} was not found. Check the URL in {MODEL_SETTINGS_LABEL}.", "misconfigured")
    if class_names & {"RemoteProtocolError", "ReadError", "WriteError", "DecodingError"}:
        return build_incomplete_response_error(model)
    return ModelError(
        f"Lense could not reach {server}. Check that the server is running, the URL in {MODEL_SETTINGS_LABEL}, "
        "and any proxy variables. In a container, localhost is the container itself."
    )


def _build_proxy_error(model: LanguageModel) -> ModelError:
    message = f"The proxy would not connect to {_get_server_netloc(model)}. Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY."
    return ModelError(message, "misconfigured")


def _iter_error_causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def _get_server_netloc(model: LanguageModel) -> str:
    return urlsplit(model.base_url).netloc


def _format_error_excerpt(model: LanguageModel, body: str) -> str:
    """Return the message of a JSON error `body` on one short line, with URLs and key-like strings redacted."""
    try:
        message = json.loads(body)
    except ValueError:
        return ""
    while isinstance(message, dict):
        message = message.get("error") or message.get("message") or message.get("detail")
    if not isinstance(message, str):
        return ""
    message = message.replace(model.api_key or "…", "…")
    message = re.sub(r"\S*://\S*|\S*\*\*\*\S*|(?=[\w-]*\d)[\w-]{20,}", "…", message)
    message = " ".join("".join(char if char.isprintable() else " " for char in message).split())
    return f" It said: “{message[:MAX_EXCERPT_LENGTH]}”"
