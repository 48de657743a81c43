"""Writes a generated dataset as raw files."""

import shlex
from pathlib import Path

from gradlab.config.commands import Generate
from gradlab.data import generated
from gradlab.entry import run_command
from gradlab.progress import step_progress


def main(settings: Generate) -> None:
    folder = Path(settings.output).expanduser()
    with step_progress(settings.kind, unit="row") as advance:
        path = generated.write(settings.kind, folder, settings.rows, settings.seed, advance)
    print(f"Wrote {path}. To train on it:")
    print(f"  gradlab train dataset={settings.kind} dataset.path={shlex.quote(str(path))}")


if __name__ == "__main__":
    run_command("generate", Generate, main)
