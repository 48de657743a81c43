"""The verdict on a sweep, or on any list of runs."""

from gradlab.commands.cli import run

if __name__ == "__main__":
    run("compare")
