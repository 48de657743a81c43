"""The `gradlab` command. It imports little until it knows what is asked of it."""

import sys
from importlib import import_module

from gradlab.errors import suggestion
from gradlab.paths import CONF

COMMANDS = {
    "train": "run one trial, or a sweep with -m, and log it to MLflow",
    "compare": "give the verdict on a sweep or a list of runs",
    "predict": "add a model's predictions to a file, or explain one",
    "reproduce": "rerun a trial and say whether its metrics match",
    "register": "put a trial's model in MLflow's registry",
    "descent": "run gradient descent on a parabola",
    "generate": "write a generated dataset as raw files",
    "ui": "serve the MLflow UI on this folder's runs",
}

USAGE = """\
usage: gradlab COMMAND [SETTING=VALUE ...]

{commands}

`gradlab COMMAND --help` lists a command's settings. For a start:

  gradlab train experiment=models
  gradlab train experiment=models dataset=table dataset.path=FILE dataset.target=COLUMN
  gradlab train -m model=boosting model.max_depth=2,4,6"""


def main() -> None:
    command = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if command in ("-h", "--help", "help"):
        lines = (f"  {name:<10} {purpose}" for name, purpose in COMMANDS.items())
        print(USAGE.format(commands="\n".join(lines)))
    elif command in COMMANDS:
        del sys.argv[1]
        run(command)
    elif command == "--version":
        from importlib.metadata import version

        print(f"gradlab {version('gradlab')}")
    else:
        sys.exit(f"error: There is no command '{command}'. {suggestion(command, COMMANDS)}")


def run(command: str) -> None:
    """Run a command on the settings in `sys.argv`."""
    wants_help = not {"-h", "--help"}.isdisjoint(sys.argv)
    if wants_help and command != "train":  # the file explains each key, where Hydra lists values
        lines = (CONF / f"{command}.yaml").read_text(encoding="utf-8").splitlines()
        print(f"usage: {lines[0].removeprefix('# ')}", *lines[2:], sep="\n")
        return
    from gradlab.commands.terminal import as_a_command
    from gradlab.running.server import start_server

    with as_a_command():
        if command == "train" and not wants_help:
            start_server(quiet=False)  # first, so that its imports run beside ours
        import_module(f"gradlab.commands.{command}").main()
