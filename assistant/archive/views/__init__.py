"""The Documents and Help pages."""
