"""From a body's bytes to a table."""
