"""`gradlab reproduce`: reruns a trial, and says whether the metrics match."""

from pathlib import Path

from gradlab.commands.entry import run_command
from gradlab.commands.terminal import show
from gradlab.config.commands import Reproduce


def main() -> None:
    run_command("reproduce", Reproduce, _reproduce)


def _reproduce(settings: Reproduce) -> None:
    from gradlab.running.reproduction import reproduce

    show(reproduce(settings, Path()))
