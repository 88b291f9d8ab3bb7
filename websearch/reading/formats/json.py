"""JSON, formatted for chunking and search."""

import io
import json
import re

from websearch.reading.file_content import FileContent
from websearch.reading.page import Page

JSON_START = re.compile(r'\s*(?:\{\s*"|\[\s*[\[{"])')
JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[\w.+-]+|\S')
MAX_FORMATTED_JSON_LENGTH = 2_000_000


def has_json_prefix(text: str) -> bool:
    return bool(JSON_START.match(text))


def matches_content(content: FileContent) -> bool:
    return content.media_type.endswith("json") or has_json_prefix(content.text)


def extract_page(content: FileContent) -> Page:
    return Page(content.url, "", _format_json(content.normalized_text, content.max_chars), "json")


def _format_json(text: str, max_chars: int) -> str:
    """Write one value per line, and decode Unicode escapes."""
    if len(text) > MAX_FORMATTED_JSON_LENGTH:
        return text
    try:
        json.loads(text)
    except ValueError, RecursionError:  # truncated JSON and JSON Lines are still useful as text
        return text
    output, depth = io.StringIO(), 0
    for match in JSON_TOKEN.finditer(text):  # numbers are copied, because json.dumps would write 1.10 as 1.1
        token = match[0]
        if token in ("{", "[", ","):
            depth += token != ","
            token += "\n" + " " * depth
        elif token in ("}", "]"):
            depth -= 1
            token = "\n" + " " * depth + token
        elif "\\" in token:
            token = json.dumps(json.loads(token), ensure_ascii=False)
        output.write(": " if token == ":" else token)
        if output.tell() > max_chars:  # indenting can make deep nesting a thousand times longer
            break
    return output.getvalue().encode(errors="replace").decode()  # an escape may be a lone surrogate
