"""What is worth knowing about a table before training on it."""
