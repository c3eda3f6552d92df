"""Keeps records, logs and reusable results, in Redis or in a folder. Knows the record and nothing above it."""
