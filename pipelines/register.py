"""Puts a model in MLflow's registry."""

from gradlab.commands.cli import run

if __name__ == "__main__":
    run("register")
