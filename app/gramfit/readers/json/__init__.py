"""JSON bodies and JSON Lines."""
