"""The ledger of what left the server, with prices and budgets."""
