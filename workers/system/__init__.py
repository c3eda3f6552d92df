"""Files, locks, processes and the Docker engine. Knows nothing of trials."""
