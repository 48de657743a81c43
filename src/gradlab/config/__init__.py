"""From the command line and YAML to typed, checked settings."""
