"""Turns a model's options and a table into the columns that the solver sums."""
