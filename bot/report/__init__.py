"""One report in three forms: a comment, terminal text and JSON. Only reads the record."""
