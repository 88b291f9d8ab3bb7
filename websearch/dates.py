"""Parsing of the dates in feeds and search results."""

import contextlib
import re
from email.utils import parsedate_to_datetime


def parse_iso_date(text: object) -> str:
    """Return YYYY-MM-DD for an ISO 8601 or RFC 2822 date, and "" for any other value."""
    if not isinstance(text, str):
        return ""
    if iso_match := re.match(r"\d{4}-\d\d-\d\d", text, re.ASCII):
        return iso_match[0]
    with contextlib.suppress(ValueError, OverflowError):
        return parsedate_to_datetime(text).date().isoformat()
    return ""
