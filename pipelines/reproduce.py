"""Reruns a trial from its stored config, and says whether the metrics match."""

from gradlab.commands.cli import run

if __name__ == "__main__":
    run("reproduce")
