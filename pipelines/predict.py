"""Adds a stored model's predictions to a file, or explains one of them."""

from gradlab.commands.cli import run

if __name__ == "__main__":
    run("predict")
