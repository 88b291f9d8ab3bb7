"""Authorization, network rules and secret detection for outgoing requests."""
