"""Everything that `prepare` reads from git. Each reading adds to a bisection's `History`."""
