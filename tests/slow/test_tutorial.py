"""The tutorial's commands and code, run as they stand."""

import contextlib
import re
import shlex
import shutil

import pandas as pd
import pytest

from tests.project import CHECKOUT, free_port, serving

TUTORIAL = (CHECKOUT / "docs/tutorial.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


def test_the_commands_and_then_the_python(project, public_data):
    shutil.copy(public_data / "tables/housing.csv", project.folder)
    for line in "".join(blocks("sh")).replace("\\\n", " ").splitlines():
        if line == "gradlab ui":
            port = free_port()
            with serving(server := project.start("ui", f"port={port}"), port) as address:
                assert any(address in printed for printed in server.stdout)
        elif line.startswith("gradlab"):
            project.run(*shlex.split(line)[1:])
        else:
            project.command("-c", line, program="sh")
    made = pd.read_csv(project.folder / "predictions.csv")
    assert made.median_house_value.between(made.lower, made.upper).mean() == pytest.approx(
        0.9, abs=0.03
    )
    assert (project.folder / "results/leaderboard.tex").exists()

    names = {}
    with contextlib.chdir(project.folder):
        exec("".join(blocks("python")), names)
    pd.testing.assert_frame_equal(names["predictions"], made[["prediction", "lower", "upper"]])
