"""Chunking of text into passages, and ranking of passages against a query."""
