"""One request to a provider's API, with a timeout, a size limit and errors that name their cause."""

import json
import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lense.config.registry import Setting
from websearch.errors import SearchFailedError
from websearch.providers.base import SearchProvider

MAX_RESPONSE_BYTES = 5_000_000
MAX_RETRY_DELAY_SECONDS = 2
_QUOTA_ERROR_CODES = (
    "quota_limited",
    "usage_limit_exceeded",
    "insufficient_quota",
    "credit_balance",
    "spend_limit_exceeded",
)


class RetryableSearchError(SearchFailedError):
    """The worker waits `delay` seconds, then the gateway retries the search once under a new ledger entry."""

    def __init__(self, message: str, outcome: str | None = None, *, delay: float = 0) -> None:
        super().__init__(message, outcome)
        self.delay = delay


@dataclass(frozen=True)
class ProviderResponse:
    provider: SearchProvider
    status: int
    headers: Mapping[str, str]
    body: bytes

    def has_error_text(self, *substrings: str) -> bool:
        """Whether an error body contains any of `substrings`. The body may quote the query, so it is never exposed."""
        return self.status >= 400 and any(substring.lower().encode() in self.body.lower() for substring in substrings)

    def parse_json(self, key: Setting[str] | None = None) -> Any:
        """Return the JSON of a 200 response. For any other status, raise the matching SearchFailedError."""
        if self.has_error_text(*_QUOTA_ERROR_CODES):
            raise build_out_of_credit_error(self.provider)
        if self.status in (401, 403) and key:
            raise build_invalid_key_error(self.provider, key)
        if self.status != 200:
            error, delay = build_status_error(self.provider, self.status), _get_retry_delay(self)
            raise error if delay is None else RetryableSearchError(str(error), error.outcome, delay=delay)
        return json.loads(self.body)


def build_invalid_key_error(provider: SearchProvider, key: Setting[str]) -> SearchFailedError:
    return SearchFailedError(
        f"{provider.label} rejected the key. An admin can enter a new one in {key.key}.", "bad_key"
    )


def build_out_of_credit_error(provider: SearchProvider) -> SearchFailedError:
    message = f"The {provider.label} account is out of credit. An admin can top it up or set web.fallbacks."
    return SearchFailedError(message, "out_of_credit")


def build_status_error(provider: SearchProvider, status: int) -> SearchFailedError:
    label = provider.label
    if status == 402:
        return build_out_of_credit_error(provider)
    if status == 407:
        return _build_proxy_error(provider)
    if status == 429:
        fix = f"Try again shortly; an admin can lower web.{provider.name}_per_minute."
        return SearchFailedError(f"{label} is getting too many searches. {fix}", "rate_limited")
    if 300 <= status < 400:
        message = f"{label} answered with a redirect, which Lense does not follow. An admin can check its URL."
        return SearchFailedError(message, "misconfigured")
    if 400 <= status < 500:
        return SearchFailedError(f"{label} rejected the request (HTTP {status}). Check its settings.", "misconfigured")
    return SearchFailedError(f"{label} is not working at the moment (HTTP {status}). Try again later.")


def build_timeout_error(provider: SearchProvider) -> SearchFailedError:
    return SearchFailedError(f"{provider.label} did not answer within {provider.timeout} seconds. Try again later.")


def build_certificate_error(provider: SearchProvider) -> SearchFailedError:
    fix = "If your network has its own certificate authority, start Lense with SSL_CERT_FILE set to it."
    return SearchFailedError(f"Lense does not trust the certificate of {provider.label}. {fix}", "misconfigured")


def build_connection_error(provider: SearchProvider) -> SearchFailedError:
    fix = "Check its URL and the server's connection; behind a proxy, start Lense with HTTPS_PROXY set."
    return SearchFailedError(f"Lense could not reach {provider.label}. {fix}")


def _build_proxy_error(provider: SearchProvider) -> SearchFailedError:
    fix = "Check HTTPS_PROXY and NO_PROXY in Lense's environment."
    return SearchFailedError(f"The proxy would not connect Lense to {provider.label}. {fix}", "misconfigured")


def send_request(provider: SearchProvider, method: str, url: str, **options: Any) -> ProviderResponse:
    """Send exactly one request. `options` go to HTTPX: params, json, headers."""
    import httpx

    try:
        return _send_single_request(provider, method, url, options)
    except httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError:  # usually a stale keep-alive connection
        raise RetryableSearchError(str(build_connection_error(provider))) from None
    except httpx.TimeoutException:
        raise build_timeout_error(provider) from None
    except httpx.ProxyError:
        raise _build_proxy_error(provider) from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise (build_certificate_error if _is_certificate_error(error) else build_connection_error)(provider) from None


def _send_single_request(provider: SearchProvider, method: str, url: str, options: dict[str, Any]) -> ProviderResponse:
    from lense.core.http_clients import acquire_service_client

    deadline = time.monotonic() + provider.timeout
    body = bytearray()
    with (
        acquire_service_client() as client,
        client.stream(method, url, timeout=provider.timeout, **options) as response,
    ):
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > MAX_RESPONSE_BYTES:
                raise SearchFailedError(f"{provider.label} sent far more than a page of results.")
            if time.monotonic() > deadline:
                raise build_timeout_error(provider)
    return ProviderResponse(provider, response.status_code, response.headers, bytes(body))


def _get_retry_delay(response: ProviderResponse) -> float | None:
    if response.status >= 500:
        return 0.2
    if response.status != 429:
        return None
    header_value = response.headers.get("Retry-After") or response.headers.get("X-RateLimit-Reset") or ""
    seconds = header_value.partition(",")[0].strip()
    return int(seconds) if seconds.isdecimal() and int(seconds) <= MAX_RETRY_DELAY_SECONDS else None


def _is_certificate_error(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None
