"""The MLflow UI, through `gradlab ui` and a real browser."""

import re

from playwright.sync_api import expect

from tests.project import HOUSES, Project, free_port, serving

PATIENCE = 120_000  # ms


def test_commands_at_once_and_then_the_printed_links(tmp_path, page):
    project, port = Project(tmp_path), free_port()  # with no store yet
    rates = "train", "-m", *HOUSES, "model=batch_gd", "model.learning_rate=0.001,0.01,0.1"
    lone = "train", *HOUSES, "model=mean"
    ui = project.start("ui", f"port={port}")
    commands = [project.start(*command, "workers=1") for command in (rates, rates, lone, lone)]

    with serving(ui, port) as address:
        outputs = [command.communicate() for command in commands]
        assert [command.returncode for command in commands] == [0] * 4, outputs
        assert (len(project.runs("sweep")), len(project.trials())) == (1, 5)
        assert {run.info.status for run in project.trials()} == {"FINISHED"}

        page.route(
            lambda url: not url.startswith(address) or "/assistant/" in url,
            lambda route: route.abort(),
        )
        table, curves = (address + link for link in re.findall(r":5000(/\S+)", outputs[0][0]))
        page.goto(table)
        expect(page.get_by_role("link", name="learning_rate=")).to_have_count(3, timeout=PATIENCE)
        for column in ("val_rmse", "model.learning_rate"):
            expect(page.get_by_role("columnheader", name=column).first).to_be_visible()

        page.goto("about:blank")
        page.goto(curves)
        chart = page.get_by_test_id("experiment-view-compare-runs-card").first
        expect(chart).to_contain_text("val_loss", timeout=PATIENCE)
        expect(chart.locator(".scatterlayer .js-line").first).to_be_attached(timeout=PATIENCE)
        lines = chart.locator(".scatterlayer .js-line")
        assert len(set(lines.evaluate_all("all => all.map(line => line.getAttribute('d'))"))) == 3

        assert f"port {port}" in project.refusal("ui", f"port={port}")
