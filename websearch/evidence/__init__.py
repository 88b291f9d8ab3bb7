"""The Evidence API's operations, as functions of a `Gateway`."""
