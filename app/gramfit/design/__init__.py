"""From a model's description and a table to the columns that the solver sums."""
