"""Users, authentication and API tokens."""
