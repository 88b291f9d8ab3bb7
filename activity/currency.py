"""Costs are integer micros (millionths of a US dollar), so that sums are exact."""

from decimal import Decimal

MICROS_PER_USD = 1_000_000


def convert_to_micros(usd: float | Decimal) -> int:
    return round(usd * MICROS_PER_USD)


def format_usd(micros: int) -> str:
    """Return `$12.50`, or `$0.0042` if two decimal places would hide the amount."""
    if 0 < micros < 100:
        return "<$0.0001"
    if micros >= MICROS_PER_USD // 10 or micros % 10_000 == 0:
        return f"${micros / MICROS_PER_USD:,.2f}"
    return f"${micros / MICROS_PER_USD:.4f}".removesuffix("0")
