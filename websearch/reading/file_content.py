"""The input of every format module."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from websearch.reading.page import Page
from websearch.reading.registry import FORMATS, Origin, get_formats

MAX_DOCUMENT_CHARS = 30_000_000
TOO_LONG_MESSAGE = (
    f"This holds more than {MAX_DOCUMENT_CHARS:,} characters, or too much to read in time. Split it, and add the parts."
)
FILE_TYPE_LABELS = {file_format.name: file_format.label for file_format in FORMATS} | {"page": "Web page"}

# Includes the form feed, which is reserved for PAGE_BREAK.
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")
PLAIN_ASCII = b"\t\n\r" + bytes(range(0x20, 0x7F))
POUND_SIGN = re.compile(rb"\xa3(?<![A-Za-z\x80-\xff].)(?![A-Za-z\x80-\xff])")
ANSI_COLOR_CODE = re.compile(r"\x1b\[[\d;]{0,40}m")  # in text saved from a terminal
MARKUP_PROLOGUE = re.compile(r"\s*(?:(?:<\?[^>]*>|<!--.*?-->)\s*){0,100}", re.S)


@dataclass(frozen=True)
class FileContent:
    body: bytes
    content_type: str
    origin: Origin
    max_chars: int  # a format may stop after this many characters, and then sets `Page.truncated`
    parse_attachment: Callable[[str, str, bytes], Page]  # `parse.parse_file`, for formats that contain other files
    url: str = ""  # if `origin` is "url"
    name: str = ""  # if `origin` is "upload"

    @property
    def is_upload(self) -> bool:
        return self.origin == "upload"

    @cached_property
    def suffix(self) -> str:
        path = self.name if self.is_upload else re.sub(r"^\w+://[^/]*|[?#].*", "", self.url)
        return PurePosixPath(path.lower()).suffix

    @cached_property
    def media_type(self) -> str:
        return self.content_type.partition(";")[0].strip().lower()

    @cached_property
    def declared_format(self) -> str:
        """The format name for `suffix`, else for `media_type`, else "". Windows sends CSV with Excel's media type."""
        formats = get_formats(self.origin)
        by_suffix = (entry.name for entry in formats if self.suffix in entry.suffixes.split())
        by_media_type = (entry.name for entry in formats if self.media_type in entry.media_types.split())
        return next(by_suffix, "") or next(by_media_type, "")

    @cached_property
    def text(self) -> str:
        """`body`, decoded with the charset that a browser would choose."""
        from w3lib.encoding import html_to_unicode

        if not self.is_upload:
            return _strip_control_characters(html_to_unicode(self.content_type, self.body, url=self.url)[1])
        # Without a .uk URL as a hint, the charset detector decodes a lone pound sign as a Polish Ł.
        hint_url = "https://example.uk/" if POUND_SIGN.search(self.body) else None
        return ANSI_COLOR_CODE.sub("", html_to_unicode(self.content_type, self.body, url=hint_url)[1])

    @property
    def normalized_text(self) -> str:
        """`text` with Unix line endings, and without leading blank lines or trailing whitespace."""
        return self.text.replace("\r\n", "\n").replace("\r", "\n").strip("\n").rstrip()

    def has_root_element(self, root_pattern: re.Pattern[str]) -> bool:
        prologue = MARKUP_PROLOGUE.match(self.text)
        return bool(prologue and root_pattern.match(self.text, prologue.end()))


def _strip_control_characters(text: str) -> str:
    # Few pages have any, and searching only the characters outside PLAIN_ASCII is several times faster.
    remainder = text.encode(errors="ignore").translate(None, PLAIN_ASCII).decode()
    return CONTROL_CHARACTER.sub("", text.replace("\f", "\n")) if CONTROL_CHARACTER.search(remainder) else text
