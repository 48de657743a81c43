"""Hydra finds sweepers only under `hydra_plugins`, and imports them for every app."""
