"""Email: the main headers, the body, and each attachment that has text."""

import codecs
import email
import email.policy
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.message import MIMEPart

from websearch.errors import ReadFailed
from websearch.reading.file_content import FileContent
from websearch.reading.page import PAGE_BREAK, Page

HEADERS = ("From", "To", "Cc", "Date")
ENCRYPTED_MEDIA_TYPES = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
MAX_LISTED_ATTACHMENT_COUNT = 10


def matches_content(content: FileContent) -> bool:
    return content.declared_format == "email"


def extract_page(content: FileContent) -> Page:
    message = email.message_from_bytes(content.body.removeprefix(codecs.BOM_UTF8).lstrip(), policy=email.policy.default)
    extractor = _MessageExtractor(content)
    text = "\n\n".join(extractor.extract_message_text(message)).replace(PAGE_BREAK, "\n\n")
    if names := extractor.unreadable_names[:MAX_LISTED_ATTACHMENT_COUNT]:
        extractor.notices.append(f"These attachments could not be read and are not searched: {', '.join(names)}.")
    return Page(content.url, str(message["Subject"] or ""), text, "email", notice=" ".join(extractor.notices))


@dataclass
class _MessageExtractor:
    content: FileContent
    unreadable_names: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def extract_message_text(self, message: MIMEPart) -> Iterator[str]:
        if message.get_content_type() in ENCRYPTED_MEDIA_TYPES:
            raise ReadFailed("This email is encrypted. Save it decrypted, or as PDF, and add that.", "encrypted")
        if subject := message["Subject"]:
            yield f"# {subject}"
        yield "\n".join(f"{name}: {message[name]}" for name in HEADERS if message[name])
        yield from self._extract_part_text(message)

    def _extract_part_text(self, part: MIMEPart) -> Iterator[str]:
        if part.get_content_type() == "message/rfc822":
            yield from self.extract_message_text(part.get_content())
        elif part.get_content_type() == "multipart/alternative":
            # The last version is the most complete: the plain-text one is often only a link to it.
            versions = sorted(part.iter_parts(), key=lambda version: version.get_content_type() != "text/calendar")
            texts = ("\n\n".join(self._extract_part_text(version)) for version in reversed(versions))
            yield next(filter(str.strip, texts), "")
        elif part.is_multipart():
            for subpart in part.iter_parts():
                yield from self._extract_part_text(subpart)
        elif part.get_content_maintype() != "image" or part.is_attachment():  # an inline image needs no notice
            yield from self._extract_leaf_text(part)

    def _extract_leaf_text(self, part: MIMEPart) -> Iterator[str]:
        name, body = " ".join((part.get_filename() or "").split()), part.get_payload(decode=True)
        if not isinstance(body, bytes) or not body.strip():
            return
        try:
            page = self.content.parse_attachment(name, str(part["Content-Type"] or "text/plain"), body)
        except ReadFailed:
            self.unreadable_names.append(name or part.get_content_type())
            return
        if page.notice:
            self.notices.append(f"{name}: {page.notice}")
        yield f"## Attachment: {name}\n\n{page.text}" if name else page.text
