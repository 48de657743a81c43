"""Writes a generated dataset as raw files."""

from gradlab.commands.cli import run

if __name__ == "__main__":
    run("generate")
