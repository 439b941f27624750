"""Training the built-in model, on procedural scenes with random edits."""
