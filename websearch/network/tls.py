"""The certificate authorities that page fetches trust. Environment variables are ignored."""

import ssl
import threading
from functools import lru_cache
from pathlib import Path

import certifi

from websearch.errors import ReadFailed

_context_lock = threading.Lock()  # building a context takes tens of milliseconds, and three fetches start at once


def get_tls_context(*ca_files: str) -> ssl.SSLContext:
    """Return a shared context that trusts the public authorities and the PEM files in `ca_files`."""
    try:
        file_versions = tuple((path, Path(path).stat().st_mtime_ns) for path in ca_files if path)
        with _context_lock:
            return _build_tls_context(file_versions)
    except OSError:
        message = "Lense could not load the certificate authority in web.ca_file. It must be a readable PEM file."
        raise ReadFailed(message, "misconfigured") from None


@lru_cache(maxsize=4)
def _build_tls_context(file_versions: tuple[tuple[str, int], ...]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["http/1.1"])
    context.load_verify_locations(certifi.where())
    for path, _ in file_versions:
        context.load_verify_locations(path)
    return context
