"""Errors of web searches and page fetches."""

from lense.core.errors import LenseError


class WebError(LenseError):
    pass


class RequestRejectedError(WebError):
    """Lense did not send the request."""

    outcome = "refused"
    status = 403


class SearchFailedError(WebError):
    """The provider gave no valid response. Never raised for an empty result."""

    outcome = "unavailable"


class ReadFailed(WebError):  # noqa: N818  (docs/reading.md shows this name)
    """The page could not be downloaded, or has no text to cite."""

    outcome = "unreadable"
