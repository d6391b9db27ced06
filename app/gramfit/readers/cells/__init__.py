"""The one rule for what a cell means, whatever its format."""
