"""Streams a draft as sanitized Markdown, for clients that cannot retract text.

A client renders the text as Markdown, where an image would load immediately. So after every chunk, the text sent so
far is sanitizer output, never raw model output.
"""

import re

from assistant.citations.links import LinkAllowlist
from assistant.citations.markdown import parse_markdown
from assistant.citations.markdown_sanitizer import MarkdownSanitizer

INITIAL_BUFFER_LENGTH = 80  # a preamble such as "Let me look that up" is usually withdrawn before this length
# The open block must grow by this much between two sanitizer runs, which keeps the total work linear in its length.
FLUSH_GROWTH_FACTOR, MIN_FLUSH_GROWTH = 1.1, 16
RESTART_NOTICE = "*(Set the text above aside. The answer starts here.)*"

_SANITIZER = MarkdownSanitizer(LinkAllowlist(), lambda marker: "".join(map("[{}]".format, marker.source_numbers)))
_CLOSING_FENCE = re.compile(r"\n[ >]*`{3,}\Z")
_COMPLETE_WORDS = re.compile(r".*[\s。、，！？；]", re.DOTALL)


class SanitizedMarkdownStream:
    """Each public method returns the text to send next, which may be empty."""

    def __init__(self) -> None:
        self.sent_text = ""
        self.draft_offset = 0  # the offset of the current draft in `sent_text`
        self.draft = ""
        self._open_block = ""  # the draft from its last block on
        self._sent_block_text = ""  # what has been sent of that block
        self._closing_fence = ""  # the fence that would end it
        self._flush_threshold = float(INITIAL_BUFFER_LENGTH)

    @property
    def has_sent_draft(self) -> bool:
        return len(self.sent_text) > self.draft_offset

    def append_text(self, text: str) -> str:
        start_offset = len(self.sent_text)
        self.draft += text
        self._open_block += text.replace("\r", "")
        if len(self._open_block) < self._flush_threshold:
            return ""
        if match := _COMPLETE_WORDS.match(self._open_block):
            block_lines = [token.map[0] for token in parse_markdown(match[0]) if token.level == 0 and token.map]
            lines = match[0].split("\n")[: block_lines[-1]] if len(block_lines) > 1 else []
            if complete_blocks := "".join(f"{line}\n" for line in lines):
                self._end_block(_SANITIZER.sanitize_markdown(complete_blocks))
            self._extend_block(_SANITIZER.sanitize_markdown(match[0][len(complete_blocks) :]))
            self._open_block = self._open_block[len(complete_blocks) :]
        self._flush_threshold = len(self._open_block) * FLUSH_GROWTH_FACTOR + MIN_FLUSH_GROWTH
        return self.sent_text[start_offset:]

    def restart_draft(self) -> str:
        start_offset = len(self.sent_text)
        if self.has_sent_draft:
            self._end_block(RESTART_NOTICE)
        self.draft_offset = len(self.sent_text)
        self.draft = self._open_block = ""
        self._flush_threshold = INITIAL_BUFFER_LENGTH
        return self.sent_text[start_offset:]

    def finish_draft(self, ending: str) -> str:
        """Return the rest of the draft, if any of it was sent, then `ending`, which must already be sanitized."""
        start_offset = len(self.sent_text)
        if self.has_sent_draft:
            self._end_block(_SANITIZER.sanitize_markdown(self._open_block))
        self._end_block(ending)
        return self.sent_text[start_offset:]

    def _extend_block(self, sanitized_text: str) -> None:
        fence = _CLOSING_FENCE.search(sanitized_text)
        visible_text = sanitized_text[: fence.start()] if fence else sanitized_text
        # An escape may be incomplete emphasis or a link, a pipe may start a table, and code may be an incomplete URL.
        is_stable = fence or not re.search(r"[\\|]|`$", visible_text[len(self._sent_block_text) :])
        if is_stable and visible_text.startswith(self._sent_block_text):
            self._emit_block(visible_text)
            self._closing_fence = fence[0] if fence else ""

    def _end_block(self, sanitized_text: str) -> None:
        if not sanitized_text.startswith(self._sent_block_text):  # later text changed its meaning, so resend it
            self.sent_text += self._closing_fence
            self._sent_block_text = ""
        self._emit_block(sanitized_text)
        self._sent_block_text = self._closing_fence = ""

    def _emit_block(self, block: str) -> None:
        separator = "\n\n" if block and self.sent_text and not self._sent_block_text else ""
        self.sent_text += separator + block[len(self._sent_block_text) :]
        self._sent_block_text = block
