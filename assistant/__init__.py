"""Conversations, answers, approvals, citations and the archive."""
