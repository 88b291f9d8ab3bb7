"""Syntax highlighting. Pygments is imported on first use."""

from functools import lru_cache
from html import escape
from itertools import groupby
from typing import Any

MAX_HIGHLIGHT_LENGTH = 20_000
# Keyed by a prefix of the Pygments token type. The first match wins.
TOKEN_CSS_CLASSES = {
    "Token.Comment": "comment",
    "Token.Keyword": "keyword",
    "Token.Operator.Word": "keyword",
    "Token.Name.Tag": "keyword",
    "Token.Generic.Deleted": "keyword",
    "Token.Literal.String": "string",
    "Token.Generic.Inserted": "string",
    "Token.Literal.Number": "number",
    "Token.Name.Function": "name",
    "Token.Name.Class": "name",
    "Token.Name.Builtin": "name",
    "Token.Name.Attribute": "name",
}


@lru_cache(64)
def _get_lexer(language: str) -> Any:
    from pygments.lexers import get_lexer_by_alias
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_alias(language, stripnl=False, ensurenl=False)
    except ClassNotFound:
        return None


@lru_cache(512)
def _get_css_class(token_type: object) -> str:
    return next((name for prefix, name in TOKEN_CSS_CLASSES.items() if str(token_type).startswith(prefix)), "")


def highlight_code(code: str, language: str) -> str:
    if not language or len(code) > MAX_HIGHLIGHT_LENGTH or not (lexer := _get_lexer(language.lower())):
        return escape(code)
    runs = groupby(lexer.get_tokens(code), lambda token: _get_css_class(token[0]))
    texts = ((name, escape("".join(text for _, text in run))) for name, run in runs)
    return "".join(f'<span class="{name}">{text}</span>' if name else text for name, text in texts)
