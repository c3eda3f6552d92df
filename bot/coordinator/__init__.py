"""Moves a bisection forward: asks the inquiry, then gets what it lacks. The only writer of a record."""
