"""Least squares by the normal equations, kept in double-double."""
