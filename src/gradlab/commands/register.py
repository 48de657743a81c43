"""`gradlab register`: puts a model in MLflow's registry."""

from pathlib import Path

from gradlab.commands.entry import run_command
from gradlab.commands.terminal import show
from gradlab.config.commands import Register


def main() -> None:
    run_command("register", Register, _register)


def _register(settings: Register) -> None:
    from gradlab.tracking.lookup import find_trial
    from gradlab.tracking.registry import register
    from gradlab.tracking.store import open_store

    trial = find_trial(open_store(Path()), settings.run)
    show(f"Registered as {register(trial, settings)}: {trial.description}")
    if trial.origin_id:
        show(f"It was judged by the scores of the trial that it comes from, {trial.origin_id:.8}.")
