"""Runs a sweep's jobs where `hydra/launcher` says."""
