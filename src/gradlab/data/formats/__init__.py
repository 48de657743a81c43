"""Files to batches of raw values, and back."""
