"""The long-running control process and its health checks. Starts the web and GitHub layers below it."""
