"""The MLflow UI, through `gradlab ui` and a real browser."""

import pytest

from tests.browsing import RATES, Site, UiChecks
from tests.project import HOUSES, Project, free_port, serving

LONE = "train", *HOUSES, "model=mean", "refit=false", "mlflow_experiment=lone"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Made by commands that all start at once, in a folder with no store yet."""
    project, port = Project(tmp_path_factory.mktemp("ui")), free_port()
    ui = project.start("ui", f"port={port}")
    commands = [project.start(*command, "workers=1") for command in (RATES, RATES, LONE, LONE)]
    with serving(ui, port) as address:
        outputs = [command.communicate() for command in commands]
        assert [command.returncode for command in commands] == [0] * 4, outputs
        assert (len(project.runs("sweep")), len(project.trials())) == (1, 6)
        assert {run.info.status for run in project.trials()} == {"FINISHED"}
        yield Site(project, address, outputs[0][0])


class TestOwnUi(UiChecks):
    def test_a_port_in_use_is_named(self, site):
        port = site.address.rpartition(":")[2]
        assert f"port {port}" in site.project.refusal("ui", f"port={port}")
