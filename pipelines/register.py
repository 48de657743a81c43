"""Puts a trial's model in MLflow's registry."""

from gradlab.config.commands import Register
from gradlab.entry import run_command


def main(settings: Register) -> None:
    from gradlab.tracking.lookup import find_trial_with_model
    from gradlab.tracking.registry import register
    from gradlab.tracking.store import open_store

    trial = find_trial_with_model(open_store(), settings.run)
    print(f"Registered {trial.name} (run {trial.id[:8]}) as {register(trial, settings)}")


if __name__ == "__main__":
    run_command("register", Register, main)
