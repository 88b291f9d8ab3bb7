"""Errors whose message is shown to the user. It names the cause and, where there is one, the fix."""


class LenseError(Exception):
    """`outcome` is the error code. The ledger records it, and never the message."""

    outcome = "failed"
    status = 502

    def __init__(self, message: str, outcome: str | None = None) -> None:
        super().__init__(message)
        self.outcome = outcome or self.outcome


class InvalidInputError(LenseError):
    outcome = "invalid"
    status = 422


class NotFoundError(LenseError):
    """Also raised for a resource that belongs to another user."""

    outcome = "not_found"
    status = 404


class ForbiddenError(LenseError):
    outcome = "forbidden"
    status = 403


class ConflictError(LenseError):
    outcome = "conflict"
    status = 409


class LimitExceededError(LenseError):
    outcome = "limit_reached"
    status = 429

    def __init__(self, message: str, outcome: str | None = None, *, retry_after: float = 1) -> None:
        super().__init__(message, outcome)
        self.retry_after = retry_after
