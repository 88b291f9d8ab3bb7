"""Sends a rendered page's requests through the SSRF protection, within one request and byte budget."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass

from websearch.errors import ReadFailed, RequestRejectedError, WebError
from websearch.network.connector import Connector
from websearch.network.response_body import read_body
from websearch.network.status_errors import MAX_REDIRECTS, build_redirect_limit_error, build_status_error
from websearch.network.transport import send_get_request
from websearch.network.urls import ParsedUrl, parse_url

MAX_REQUESTS = 300
MAX_TOTAL_BYTES = 30 * 1024 * 1024

_FAILURE_HEADER = "lense-failure"
_FORWARDED_REQUEST_HEADERS = ("accept", "origin")
_FORWARDED_RESPONSE_HEADERS = ("content-type", "access-control-allow-origin", "access-control-allow-credentials")
# WebSockets, prefetches and service workers
_REJECTED_REQUEST_HEADERS = ("upgrade", "purpose", "sec-purpose", "service-worker")
_SECURITY_HEADERS = {
    # Frames that the page creates inherit this policy. The sandbox disables pop-ups, forms and downloads.
    "content-security-policy": "worker-src 'none'; object-src 'none'; media-src 'none'; "
    "connect-src http: https: data: blob:; sandbox allow-scripts allow-same-origin",
    "x-dns-prefetch-control": "off",
}


@dataclass(frozen=True)
class RelayResponse:
    status: int
    headers: dict[str, str]
    body: bytes


class RequestRelay:
    def __init__(self, connector: Connector) -> None:
        self.connector = connector
        self.pending_count = 0
        self._request_count = 0
        self._byte_count = 0
        self._redirect_counts: dict[ParsedUrl, int] = {}
        self._failures: dict[str, WebError] = {}
        self._lock = threading.Lock()

    def handle_request(self, url: str, headers: Mapping[str, str]) -> RelayResponse:
        """`headers` has lower-case names. An error becomes a 502 whose headers `get_recorded_error` accepts."""
        with self._lock:
            self.pending_count += 1
            self._request_count += 1
        try:
            if any(name in headers for name in _REJECTED_REQUEST_HEADERS):
                raise RequestRejectedError("A rendered page may only fetch what it shows.")
            self._consume_budget(0)
            return self._fetch_resource(parse_url(url), headers)
        except WebError as error:
            with self._lock:
                key = str(min(len(self._failures), MAX_REQUESTS))
                self._failures[key] = error.with_traceback(None)
            return RelayResponse(502, {_FAILURE_HEADER: key, "content-type": "text/plain"}, b"Not loaded.")
        finally:
            with self._lock:
                self.pending_count -= 1

    def get_recorded_error(self, headers: Mapping[str, str]) -> WebError | None:
        return self._failures.get(headers.get(_FAILURE_HEADER, ""))

    def _fetch_resource(self, parsed_url: ParsedUrl, headers: Mapping[str, str]) -> RelayResponse:
        request_headers = _filter_headers(_FORWARDED_REQUEST_HEADERS, headers)
        with send_get_request(parsed_url, self.connector, request_headers) as response:
            response_headers = _filter_headers(_FORWARDED_RESPONSE_HEADERS, response.headers) | _SECURITY_HEADERS
            if response.has_redirect_location:
                response_headers["location"] = self._resolve_redirect(parsed_url, response.headers["location"]).url
                return RelayResponse(302, response_headers, b"")
            if error := build_status_error(response, parsed_url.host):
                raise error
            return RelayResponse(200, response_headers, read_body(response, self._consume_budget)[0])

    def _resolve_redirect(self, parsed_url: ParsedUrl, location: str) -> ParsedUrl:
        """Chromium requests the returned URL itself, so it is validated like any other."""
        redirect_count = self._redirect_counts.get(parsed_url, 0) + 1
        if redirect_count > MAX_REDIRECTS:
            raise build_redirect_limit_error(parsed_url.host)
        destination = parsed_url.resolve_reference(location)
        self._redirect_counts[destination] = redirect_count
        return destination

    def _consume_budget(self, byte_count: int) -> None:
        with self._lock:
            self._byte_count += byte_count
            if self._byte_count > MAX_TOTAL_BYTES or self._request_count > MAX_REQUESTS:
                raise ReadFailed(f"The page needs more than {MAX_REQUESTS} requests or {MAX_TOTAL_BYTES >> 20} MB.")


def _filter_headers(names: tuple[str, ...], headers: Mapping[str, str]) -> dict[str, str]:
    values = {name: headers.get(name, "") for name in names}
    return {name: value for name, value in values.items() if value and value.isascii() and value.isprintable()}
