"""`gradlab compare`: the verdict on a sweep, or on any list of runs."""

from pathlib import Path

from gradlab.commands.entry import run_command
from gradlab.commands.terminal import show
from gradlab.config.commands import Compare


def main() -> None:
    run_command("compare", Compare, _compare)


def _compare(settings: Compare) -> None:
    from gradlab.running.comparison import compare

    result = compare(settings, Path())
    show(str(result))
    if settings.output:
        show("", f"Report: {result.save(settings.output)}")
    elif result.sweep:
        show(result.where_to_look())
