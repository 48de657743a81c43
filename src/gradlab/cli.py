"""The `gradlab` command, which hands over to a script in pipelines/."""

import runpy
import sys

from gradlab.errors import suggestion
from gradlab.paths import PIPELINES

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
        try:
            runpy.run_path(str(PIPELINES / f"{command}.py"), run_name="__main__")
        except KeyboardInterrupt:  # while it was still starting
            sys.exit(130)
    elif command == "--version":
        from importlib.metadata import version

        print(f"gradlab {version('gradlab')}")
    else:
        sys.exit(f"error: There is no command '{command}'. {suggestion(command, COMMANDS)}")
