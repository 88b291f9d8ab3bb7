"""The chat page: its views, its HTML fragments and the WebSocket that pushes them."""
