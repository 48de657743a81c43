"""The stages of a trial: plain functions whose outputs carry what they have to log."""
