"""Maps HTTP statuses to errors for the user."""

import httpx

from websearch.errors import ReadFailed
from websearch.network.proxy import build_proxy_error

MAX_REDIRECTS = 5

_CHALLENGE_HEADERS = ("cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated")
_ERRORS_BY_STATUS = {
    401: ("requires a login for this page", "blocked"),
    402: ("requires payment for this page", "blocked"),
    403: ("does not let Lense read this page", "blocked"),
    404: ("has no page at this URL", "gone"),
    410: ("has removed this page", "gone"),
    429: ("is getting too many requests; try again later", "blocked"),
    451: ("withholds this page for legal reasons", "blocked"),
}


def build_status_error(response: httpx.Response, host: str) -> ReadFailed | None:
    """Return None if `response` contains the page."""
    status = response.status_code
    if any(name in response.headers for name in _CHALLENGE_HEADERS):
        return ReadFailed(f"{host} asks for a human check before it shows this page.", "blocked")
    if response.is_success:
        return None
    if status == 407:
        return build_proxy_error(status, host)
    description, outcome = _ERRORS_BY_STATUS.get(status, ("answered with an error", "http_error"))
    return ReadFailed(f"{host} {description} (HTTP {status}).", outcome)


def build_redirect_limit_error(host: str) -> ReadFailed:
    return ReadFailed(f"{host} redirects more than {MAX_REDIRECTS} times.", "http_error")
