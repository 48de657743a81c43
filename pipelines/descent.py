"""Gradient descent on a parabola, at several learning rates."""

from gradlab.commands.cli import run

if __name__ == "__main__":
    run("descent")
