"""Keeps records, logs, kept files and reusable results, in Redis or in a folder. Knows nothing above the record."""
