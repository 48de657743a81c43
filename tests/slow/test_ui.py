"""The MLflow UI, through `gradlab ui` and a real browser."""

import re

import pytest

from tests.browsing import RATES, Site, UiChecks, shown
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
    """SQLite lists metrics as they were logged. PostgreSQL may put a later one in an early gap."""

    def test_a_trials_metrics_open_with_its_scores(self, site, page):
        site.open(page, site.page_of(site.run("learning_rate=0.3 ")))
        names = re.compile(r"^(val|test|train|baseline|ingest|clean)")
        shown(metrics := page.get_by_role("link", name=names))
        assert metrics.all_inner_texts()[:3] == ["val_rmse", "test_rmse", "train_rmse"]

    # A diverged trial has no score to share with the other.
    @pytest.mark.parametrize(("other", "metric"), [(0.01, "val_rmse"), (3, "val_loss")])
    def test_compare_opens_on_the_objective(self, site, page, other, metric):
        good, bad = (site.run(f"learning_rate={rate} ") for rate in (0.3, other))
        runs = f'runs=["{bad.run_id}","{good.run_id}"]&experiments=["{good.experiment_id}"]'
        site.open(page, f"{site.address}/#/compare-runs?{runs}")
        shown(axes := page.locator(".axis-title"))
        assert axes.all_text_contents() == ["model.learning_rate", metric]

    def test_a_port_in_use_is_named(self, site):
        port = site.address.rpartition(":")[2]
        assert f"port {port}" in site.project.refusal("ui", f"port={port}")
