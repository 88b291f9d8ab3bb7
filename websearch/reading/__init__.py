"""Extraction of Markdown from bytes. This package uses neither the network nor Django."""
