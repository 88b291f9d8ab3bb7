"""Joining characters that a server split across stream events, as UTF-16 surrogates or as UTF-8 bytes.

Input is decoded with `errors="surrogateescape"`, so the bytes of an incomplete character arrive as U+DC80 to U+DCFF.
"""

import codecs
import re

_SURROGATE = re.compile("[\ud800-\udfff]")
_NON_BYTE_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")


class CharacterJoiner:
    def __init__(self) -> None:
        self._pending = ""

    def feed_text(self, fragment: str, *, final: bool = False) -> str:
        """Return the complete characters, with U+FFFD for invalid ones. Buffer an incomplete last one until `final`."""
        text, self._pending = self._pending + fragment, ""
        if not _SURROGATE.search(text):
            return text
        text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
        high_surrogate = text[-1] if not final and "\ud800" <= text[-1] <= "\udbff" else ""
        data = _NON_BYTE_SURROGATE.sub("\ufffd", text.removesuffix(high_surrogate)).encode(errors="surrogateescape")
        decoded, byte_count = codecs.utf_8_decode(data, "replace", final or bool(high_surrogate))
        self._pending = data[byte_count:].decode(errors="surrogateescape") + high_surrogate
        return decoded


def join_characters(text: str) -> str:
    return CharacterJoiner().feed_text(text, final=True)
