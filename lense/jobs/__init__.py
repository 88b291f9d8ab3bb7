"""Resumable background jobs: a row with a lease, run by one process at a time and scheduled fairly between users."""
