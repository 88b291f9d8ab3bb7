"""SSRF protection: the only route from a page fetch to the network."""
