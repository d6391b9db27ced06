"""Writes fits up: replies, warnings, equations and model documents."""
