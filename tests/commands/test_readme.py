"""The commands and code that the README shows, run as they stand."""

import re
import shlex
import shutil

import pandas as pd

from tests.project import BIN, CHECKOUT, free_port, houses, serving

README = (CHECKOUT / "README.md").read_text(encoding="utf-8")
# The checkout's Makefile, in the test's folder and with the environment that is already there.
MAKE = (
    "--no-print-directory",
    "-f",
    CHECKOUT / "Makefile",
    "-o",
    ".venv/.run",
    f"BIN={BIN}",
    "ARGS=",
)
# These are running now, or are the subject of test_installation.py.
ELSEWHERE = ("make test", "pip install")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


def test_the_commands(project):
    houses(20, seed=1).drop(columns="price").to_csv(project.folder / "new.csv", index=False)
    lines = [line for block in blocks("sh") for line in block.splitlines()]
    for line in (line for line in lines if not line.startswith(ELSEWHERE)):
        program, *arguments = shlex.split(line, comments=True)
        if program == "gradlab":
            project.run(*arguments)
        elif arguments == ["ui"]:
            port = free_port()
            server = project.start(*MAKE, "ui", f"ARGS=port={port}", program=program)
            with serving(server, port) as address:
                assert any(address in line for line in server.stdout)
        else:
            project.command(*MAKE, *arguments, program=program)
    assert pd.read_csv(project.folder / "predictions.csv").prediction.count() == 20


def test_the_python(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    names = {}
    exec("".join(blocks("python")), names)
    assert len(names["result"].trials) == 3
    assert names["model"].score(names["X_val"], names["y_val"]) > 0.2


def test_make_passes_awkward_names_on_as_typed(project):
    table = houses().rename(columns={"price": "Price ($), `net` $(x)"})
    table.to_csv(project.folder / "größe (1)'s.csv", index=False)
    settings = "DATA=größe (1)'s.csv", "TARGET=Price ($), `net` $(x)", "ARGS=model=mean workers=1"
    project.command(*MAKE, "run", *settings, program="make")
    assert project.trials()[0].data.params["dataset.target"] == table.columns[-1]

    shutil.copy(CHECKOUT / "Makefile", project.folder)
    assert "make predict" in project.command(program="make").out
    project.command("clean", program="make")
    assert not (project.folder / ".gradlab").exists()
    assert len(project.trials()) == 1
