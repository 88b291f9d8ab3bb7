"""Conversation models, their access checks and the message tree."""
