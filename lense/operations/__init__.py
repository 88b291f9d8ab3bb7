"""Diagnostics, metrics, backup and restore."""
