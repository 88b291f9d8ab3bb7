"""Error messages for files that match no format in the registry."""

import re

from w3lib.encoding import read_bom

from websearch.errors import ReadFailed
from websearch.reading.file_content import FileContent
from websearch.reading.registry import get_formats

BINARY_SIGNATURES = {
    rb"\x89PNG": "a PNG image",
    rb"\xff\xd8\xff": "a JPEG image",
    rb"GIF8[79]a": "a GIF image",
    rb"RIFF....WEBP": "a WebP image",
    rb"RIFF....(WAVE|AVI )|ID3[\x02-\x04]|OggS\0|fLaC\0|\0...ftyp|\x1aE\xdf\xa3": "a sound, video or image file",
    rb"PK\x03\x04": "a ZIP archive or an Office document",
    rb"\xd0\xcf\x11\xe0": "an older Office document",
    rb"\x1f\x8b": "a gzip archive",
    rb"7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh\d1AY|\x28\xb5\x2f\xfd": "a compressed archive",
    rb"\x7fELF|MZ.[\0\x01]|\xcf\xfa\xed\xfe|\0asm": "a program",
}
BINARY_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
CONVERSION_HINTS = {
    **dict.fromkeys((".doc", ".dot"), "This is an old Word file (.doc). Save it as .docx or PDF, and add that."),
    **dict.fromkeys((".xls", ".xlsx", ".ods", ".numbers"), "This is a spreadsheet. Save it as CSV, and add that."),
    **dict.fromkeys((".ppt", ".pptx", ".odp", ".key"), "This is a presentation. Save it as PDF, and add that."),
    **dict.fromkeys(
        (".odt", ".pages", ".rtf"), "Lense cannot read this format. Save it as .docx or PDF, and add that."
    ),
    ".msg": "This is an Outlook message (.msg). Save it as .eml or PDF, and add that.",
}
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # also the wrapper around an encrypted .docx


def reject_unsupported_file(content: FileContent) -> None:
    """Raise ReadFailed unless `content`, which matched no binary format, can be read as text."""
    if content.is_upload:
        _reject_unsupported_upload(content)
    elif description := _describe_binary_file(content.body, content.content_type, content.media_type):
        raise ReadFailed(_format_unsupported_message(description, content), "unsupported")
    elif not content.text or content.text.isspace():
        raise ReadFailed("The page is blank.", "empty")


def _reject_unsupported_upload(content: FileContent) -> None:
    body, is_ole = content.body, content.body.startswith(OLE_SIGNATURE)
    if not body:
        raise ReadFailed("This file is empty.", "empty")
    if is_ole and "EncryptedPackage".encode("utf-16-le") in body:
        raise ReadFailed("This file is encrypted. Save a copy without the password, and add that.", "encrypted")
    if body.startswith(b"{\\rtf"):
        raise ReadFailed(CONVERSION_HINTS[".rtf"], "unsupported")
    if description := _describe_binary_file(body):
        hint = CONVERSION_HINTS.get(".doc" if is_ole and content.suffix == ".docx" else content.suffix)
        raise ReadFailed(hint or _format_unsupported_message(description, content), "unsupported")
    if any(entry.signature and entry.name == content.declared_format for entry in get_formats(content.origin)):
        raise ReadFailed(f"This is not really a {content.suffix} file. It may be damaged, or a download that failed.")


def _format_unsupported_message(description: str, content: FileContent) -> str:
    *others, last = (file_format.description for file_format in get_formats(content.origin))
    return f"This is {description}. Lense reads {', '.join(others)} and {last}."


def _describe_binary_file(body: bytes, content_type: str = "", media_type: str = "") -> str:
    """Return a phrase such as "a PNG image", or "" if `body` is text."""
    for signature, description in BINARY_SIGNATURES.items():
        if re.match(signature, body, re.S):
            return description
    if media_type == "image/svg+xml":
        return "an SVG image"
    is_unicode = read_bom(body)[0] or "utf-16" in content_type.lower()
    if is_unicode or body.startswith(b"<") or len(BINARY_BYTE.findall(body[:2048])) <= 2 + len(body[:2048]) // 50:
        return ""
    # `media_type` is untrusted, so it is quoted only if it is well formed.
    return f"a binary file ({media_type})" if re.fullmatch(r"[a-z]+/[\w.+-]{1,80}", media_type) else "a binary file"
