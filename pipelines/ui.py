"""Serves the MLflow UI on this folder's runs."""

from gradlab.config.commands import Ui
from gradlab.entry import run_command


def main(settings: Ui) -> None:
    from gradlab.tracking.server import serve

    serve(settings.port)


if __name__ == "__main__":
    run_command("ui", Ui, main)
