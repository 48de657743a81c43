"""One trial, or a sweep with -m. src/gradlab/pipeline.py wires its stages."""

from gradlab.commands.cli import run

if __name__ == "__main__":
    run("train")
