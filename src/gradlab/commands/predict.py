"""`gradlab predict`: adds a stored model's predictions to a file, or explains one of them."""

from pathlib import Path

from gradlab.commands.entry import run_command
from gradlab.commands.terminal import show
from gradlab.config.commands import Predict


def main() -> None:
    run_command("predict", Predict, _predict)


def _predict(settings: Predict) -> None:
    from gradlab.running.loading import find_model
    from gradlab.serving.explain import explain_row
    from gradlab.serving.files import predict_file

    model, origin = find_model(settings.run, Path())
    rows = Path(settings.input).expanduser()
    show(f"Model: {origin}")
    if settings.output:
        extras = settings.interval, settings.contributions, settings.keep, settings.column
        show(predict_file(model, rows, Path(settings.output).expanduser(), *extras))
    if settings.explain:
        show(explain_row(model, rows, settings.explain, settings.interval, settings.trace))
