"""Which trials share a fit, running and resuming them, and ranking them with uncertainty."""
