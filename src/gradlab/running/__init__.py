"""One runner for a trial, a sweep and a search: the grid, workers, reuse and the cache."""
