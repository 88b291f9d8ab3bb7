"""Search providers: one module each, listed in `registry`."""
