"""The rule for every claim. Nothing else makes the type that a report can name."""
