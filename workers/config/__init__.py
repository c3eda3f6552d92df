"""Settings, variables, errors and the base of stored values. Imports nothing else of the project."""
