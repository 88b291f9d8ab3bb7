from dataclasses import dataclass

from django.contrib.auth.models import User

from lense.core.errors import ForbiddenError

SCOPES = {
    "ask": "Ask new questions and get their answers, with no way into your conversations",
    "chat": "Ask, approve, and read all your conversations, with whatever they quote from your documents",
    "web": "Search the web and read pages",
    "archive": "Add, search and read your documents",
    "browser": "Act in your connected browser",
    "activity": "Read your activity",
    "settings": "Read and change settings, if you are an admin",
}

TAINTED_TOKEN_MESSAGE = (
    "This token has been given text from your documents over MCP, and a query or a URL could carry that text "
    "out. In a chat Lense would ask you first, which it cannot do here. Ask on Lense's own page, or make a token "
    "without the “archive” scope for web work, under Settings › API tokens."
)


@dataclass(frozen=True)
class Caller:
    """The acting user and their permissions. `via` is the entry point: `page`, `api`, `cli`, `mcp` or `panel`."""

    user: User | None  # None is the operator at the server's console
    via: str
    scopes: frozenset[str] = frozenset(SCOPES)
    token_id: int | None = None
    is_tainted: bool = False  # the token has received archive text over MCP

    @property
    def authenticated_user(self) -> User:
        if self.user is None:
            raise ForbiddenError("This needs a user. Name one with --user.")
        return self.user

    @property
    def is_admin(self) -> bool:
        return self.user is None or self.user.is_superuser

    def require_admin(self) -> None:
        if not self.is_admin:
            raise ForbiddenError("Only an admin can do this.")

    def has_scope(self, scope: str) -> bool:
        return scope in self.scopes or (scope == "ask" and "chat" in self.scopes)

    def require_scope(self, scope: str) -> None:
        if not self.has_scope(scope):
            raise ForbiddenError(
                f"This token lacks the “{scope}” scope. Make one that has it under Settings › API tokens."
            )


CONSOLE = Caller(None, "cli")
