"""The command line: Hydra, signals, exit codes, and all printing."""
