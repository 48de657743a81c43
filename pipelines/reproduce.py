"""Reruns a trial from its stored config, and says whether the metrics match."""

import runpy

from gradlab.config.commands import Reproduce
from gradlab.entry import run_command
from gradlab.paths import PIPELINES


def main(settings: Reproduce) -> None:
    from gradlab.sweeps.reproduction import reproduce

    print(reproduce(settings, runpy.run_path(str(PIPELINES / "train.py"))["stages"]))


if __name__ == "__main__":
    run_command("reproduce", Reproduce, main)
