"""The ways of fitting a model."""
