"""Page fetching: HTTP or PDF, then Chromium, then a vision model."""
