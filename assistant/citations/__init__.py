"""Parsing, verification, sanitization and rendering of an answer's `[n]` citations."""
