"""Celery: the same tasks run on a thread inside the web process, or on separate workers behind Redis."""
