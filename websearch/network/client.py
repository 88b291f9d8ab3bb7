"""The SSRF-protected HTTP client. Every page download goes through `fetch`."""

from dataclasses import dataclass

from websearch.errors import RequestRejectedError, WebError
from websearch.network.connector import Connector
from websearch.network.response_body import read_body
from websearch.network.rules import Rules
from websearch.network.status_errors import MAX_REDIRECTS, build_redirect_limit_error, build_status_error
from websearch.network.transport import send_get_request, translate_network_errors
from websearch.network.urls import ParsedUrl, parse_url

_EXPLAIN_TIMEOUT_SECONDS = 5


@dataclass(frozen=True)
class Download:
    url: str  # after redirects
    status: int
    content_type: str  # the whole header, charset included
    body: bytes
    truncated: bool


def fetch(url: str, rules: Rules, *, timeout: float) -> Download:
    """GET `url` within `timeout` seconds from DNS to last byte. Raise RequestRejectedError or ReadFailed."""
    connector = Connector(rules, timeout)
    initial_url = parse_url(url)
    parsed_url, result = initial_url, _send_request(initial_url, connector)
    for _ in range(MAX_REDIRECTS):
        if isinstance(result, Download):
            break
        try:
            parsed_url = parsed_url.resolve_reference(result)
            result = _send_request(parsed_url, connector)
        except RequestRejectedError as error:
            raise RequestRejectedError(
                f"{initial_url.host} redirects to a URL that Lense may not read. {error}"
            ) from None
    if isinstance(result, Download):
        return result
    raise build_redirect_limit_error(initial_url.host)


def _send_request(parsed_url: ParsedUrl, connector: Connector) -> Download | str:
    """Return the download, or the Location header of a redirect."""
    with send_get_request(parsed_url, connector) as response:
        if response.has_redirect_location:
            return response.headers["Location"]
        if error := build_status_error(response, parsed_url.host):
            raise error
        content_type = response.headers.get("Content-Type", "")
        return Download(parsed_url.url, response.status_code, content_type, *read_body(response))


def explain(url: str, rules: Rules) -> str:
    """Return why `rules` allow or reject `url`. May resolve its host, but never connects."""
    connector = Connector(rules, _EXPLAIN_TIMEOUT_SECONDS)
    try:
        parsed_url = parse_url(url)
        with translate_network_errors(parsed_url.host, connector.deadline):
            ips = connector.resolve_and_validate_url(parsed_url)
    except WebError as error:
        return str(error)
    reason = "opened by web.networks" if any(map(rules.is_in_allowed_networks, ips)) else "on the public web"
    route = " through web.proxy" if rules.proxy else ""
    return f"Lense may read {parsed_url.authority}{route}: it is {reason} ({', '.join(map(str, ips))})."
