"""Synchronous views. Each returns 404 for an ID that belongs to another user."""
