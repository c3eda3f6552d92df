"""A worker's side of Redis: jobs, leases and results. Runs no trial."""
