"""Inference on a solution: errors, tests and diagnostics."""
