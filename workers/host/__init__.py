"""What a worker's machine holds: slots, checkouts, caches, GPUs and disk space. Starts no step."""
