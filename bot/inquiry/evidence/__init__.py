"""What trials say, and whether each of them counts."""
