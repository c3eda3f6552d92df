"""One trial from checkout to result. Uses an executor, and knows nothing of Redis."""
