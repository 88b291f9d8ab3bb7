"""Validates server-reported token counts, which are written to the ledger and count against spend caps."""

MAX_TOKEN_COUNT = 10_000_000  # the largest context window that the settings accept


def parse_token_count(value: object) -> int | None:
    """Return `value` as an int, or None unless it is a whole number from 0 to MAX_TOKEN_COUNT."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return int(value) if 0 <= value <= MAX_TOKEN_COUNT and value % 1 == 0 else None


def parse_usage(usage: object, input_field: str, output_field: str) -> tuple[int, int] | None:
    """Return the input and output token counts, or None if either is missing or invalid."""
    if not isinstance(usage, dict):
        return None
    input_tokens, output_tokens = parse_token_count(usage.get(input_field)), parse_token_count(usage.get(output_field))
    return None if input_tokens is None or output_tokens is None else (input_tokens, output_tokens)
