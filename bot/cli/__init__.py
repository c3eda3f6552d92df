"""The command line, one module a command. The top layer: it may import any other."""
