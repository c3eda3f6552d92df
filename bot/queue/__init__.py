"""The service's side of Redis: takes requests, and shares the workers' slots among bisections."""
