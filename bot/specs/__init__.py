"""What a trial runs: subjects that mix two others, scopes, recipes, and the spec that a worker is sent. Pure."""
