"""Rendering of pages that need JavaScript, in a Chromium whose every request passes the SSRF protection."""
