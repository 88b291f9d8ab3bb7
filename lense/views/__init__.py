"""Views for setup, login, accounts, tokens, users, settings and health checks."""
