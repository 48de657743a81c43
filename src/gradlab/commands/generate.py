"""`gradlab generate`: writes a generated dataset as raw files."""

import shlex
from pathlib import Path

from gradlab.commands.entry import run_command
from gradlab.commands.terminal import show
from gradlab.config.commands import Generate
from gradlab.data import generated
from gradlab.progress import progress_bar


def main() -> None:
    run_command("generate", Generate, _generate)


def _generate(settings: Generate) -> None:
    def advance(done: int, total: int) -> None:
        bar.total = total
        bar.update(done - bar.n)

    folder = Path(settings.output).expanduser()
    with progress_bar(settings.kind, "row") as bar:
        path = generated.write(settings.kind, folder, settings.rows, settings.seed, advance)
    show(f"Wrote {path}. To train on it:")
    show(f"  gradlab train dataset={settings.kind} dataset.path={shlex.quote(str(path))}")
