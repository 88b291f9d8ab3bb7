"""Lexical verification of a sentence against the passages that it cites. No model is involved."""

from assistant.citations.check.verdict import ClaimCheckResult, Verdict, check_claim

__all__ = ["ClaimCheckResult", "Verdict", "check_claim"]
