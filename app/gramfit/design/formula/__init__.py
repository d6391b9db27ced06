"""Formulas in R's notation: their grammar, their factors and the algebra of terms."""
