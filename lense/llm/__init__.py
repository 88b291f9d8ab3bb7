"""The model clients: one request shape and one event stream for every provider."""
