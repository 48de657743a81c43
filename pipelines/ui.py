"""Serves the MLflow UI on this folder's runs."""

from gradlab.commands.cli import run

if __name__ == "__main__":
    run("ui")
