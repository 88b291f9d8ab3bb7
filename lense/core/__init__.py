"""What every layer uses: errors, the caller, database access, events, keys and HTTP clients."""
