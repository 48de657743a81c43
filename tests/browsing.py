"""What a browser must show of a sweep, whichever server has the UI."""

import re
from dataclasses import dataclass

from playwright.sync_api import expect

from tests.project import HOUSES, Project

DESCENT = "train", "-m", *HOUSES, "model=batch_gd", "model.n_iterations=30"
RATES = *DESCENT, "model.learning_rate=0.001,0.01,0.3,3"
MARKUP = "<b>a</b> *b* _c_ `d` [e](f) www.g.invalid @h :smile: &lt; ~~i~~ \\"
PATIENCE = 120_000  # ms


@dataclass
class Site:
    project: Project
    address: str
    printed: str  # by the sweep over RATES

    def link(self, name):
        return self.address + re.search(rf"{name}: +http://[^/]+(/\S+)", self.printed)[1]

    def run(self, name):
        experiment_id = re.search(r"experiments/(\d+)", self.printed)[1]
        query = f"attributes.run_name LIKE '{name}%'"
        return self.project.store.search(query, experiment_id=experiment_id)[-1].info

    @property
    def sweep_id(self):
        return self.link("Table").rpartition("=")[2]

    def page_of(self, run):
        return f"{self.address}/#/experiments/{run.experiment_id}/runs/{run.run_id}"

    def open(self, page, address):
        page.set_default_timeout(PATIENCE)
        page.route(
            lambda url: not url.startswith(self.address) or "/assistant/" in url,
            lambda route: route.abort(),
        )
        page.goto(address)


def shown(locator):
    expect(locator.first).to_be_visible(timeout=PATIENCE)
    return locator.first


def column(page, tag):
    """A tag's cells, from the top."""
    cells = page.locator(f'[role=gridcell][col-id="tags.`{tag}`"]')
    expect(cells.first).to_be_in_viewport(timeout=PATIENCE)
    from_the_top = sorted(cells.all(), key=lambda cell: cell.bounding_box()["y"])
    return [cell.inner_text() for cell in from_the_top]


def follow(page, name):
    """A description's link, in this tab even where the UI would open another."""
    link = shown(page.get_by_role("link", name=name, exact=True))
    link.evaluate("link => link.removeAttribute('target')")
    link.click()


class UiChecks:
    """Needs the fixtures `site` and `page`."""

    def test_the_table_marks_the_recommendation_and_the_curves_differ(self, site, page):
        site.open(page, site.link("Table"))
        assert column(page, "gradlab.standing") == ["recommended", "worse", "worse", "diverged"]
        for name in ("val_rmse", "model.learning_rate"):
            shown(page.get_by_role("columnheader", name=name))

        page.goto("about:blank")
        page.goto(site.link("Curves"))
        chart = shown(page.get_by_test_id("experiment-view-compare-runs-card"))
        expect(chart).to_contain_text("val_loss")
        shown(lines := chart.locator(".scatterlayer .js-line"))
        assert len(set(lines.evaluate_all("all => all.map(line => line.getAttribute('d'))"))) == 4
        visible = "all => all.map(line => line.style.stroke).filter(Boolean)"
        strokes = lines.evaluate_all(visible)
        colours = {tuple(map(int, re.findall(r"\d+", stroke))) for stroke in strokes}
        assert len(colours) == 4
        assert sum(red > 3 * max(green, blue) for red, green, blue in colours) == 1
        assert chart.bounding_box()["width"] > 500

    def test_a_visitor_with_no_link_finds_the_verdict_and_the_final_model(self, site, page):
        site.open(page, site.link("Table").partition("/runs")[0])
        follow(page, "training runs")
        page.get_by_role("button", name="Views").click()
        page.get_by_role("menuitem", name="4 trials").click()
        assert column(page, "gradlab.standing")[0] == "recommended"

        sweep = site.project.store.client.get_run(site.sweep_id).info
        follow(page, sweep.run_name)
        shown(page.get_by_text(re.compile(r"Recommended: learning_rate=0.3, with val_rmse \d\d\.")))
        follow(page, "Final model")
        shown(page.get_by_text(re.compile(r"^Scores of the trial that it comes from: val_rmse \d")))
        shown(page.get_by_text("trained once more on 400 rows. It has no validation rows"))
        follow(page, "the recommended trial")
        shown(page.get_by_role("heading", name=re.compile("^learning_rate=0.3 ")))
        shown(page.get_by_text(re.compile(r"^houses\.csv \(\w+\)")))
        shown(page.get_by_text(re.compile(r"^Scores: val_rmse \d\d\.\d+, test_rmse \d\d\.\d+\.")))

        page.goto(site.page_of(sweep))
        follow(page, "Report")
        shown(page.frame_locator("iframe").get_by_text("Recommended"))

    def test_a_divergence_is_explained(self, site, page):
        site.open(page, site.page_of(site.run("learning_rate=3 ")))
        shown(page.get_by_text(re.compile(r"^Diverged\. .*rate")))

    def test_a_registered_version_leads_to_its_model_and_its_scores(self, site, page):
        name = f"prices-{site.run('final').experiment_id}"
        site.project.run("register", f"name={name}", f"run={site.run('final').run_id}")
        site.open(page, site.link("Table").replace("/runs?", "/models?"))
        expect(page.get_by_role("link", name="model", exact=True)).to_have_count(
            4, timeout=PATIENCE
        )

        page.goto(f"{site.address}/#/models/{name}/versions/1")
        shown(page.get_by_text(re.compile(r"Scores of the trial that it comes from: val_rmse \d")))
        shown(page.get_by_role("link", name="final learning_rate=0.3"))
        follow(page, "model")
        for text in "trial/val_rmse", "houses.csv", name:
            shown(page.get_by_text(text))
        page.get_by_text("Artifacts", exact=True).click()
        shown(page.get_by_text("model.gradlab"))

    def test_an_older_view_stays_true_and_a_users_text_stays_text(self, site, page):
        project, elsewhere = site.project, f"mlflow_experiment=other-{site.run('final').run_id}"
        common = *DESCENT, "refit=false", elsewhere
        older = Site(
            project, site.address, project.run(*common, "model.learning_rate=0.001,0.01").out
        )
        project.run(*common, "model.learning_rate=0.01,0.3")
        site.open(page, older.link("Table"))
        assert column(page, f"gradlab.sweep.{older.sweep_id}") == ["recommended", "worse"]

        project.own_model("rude", "rude.Rude", RUDE)
        project.run("train", *HOUSES, "model=rude", elsewhere, check=False)
        page.goto(site.page_of(older.run("rude")))
        description = shown(page.locator("p", has_text="Failed."))
        assert MARKUP in description.inner_text()
        assert description.locator("*").all_inner_texts() == ["Failed."]


RUDE = f"""
from sklearn.dummy import DummyRegressor

class Rude(DummyRegressor):
    def fit(self, X, y):
        raise ValueError({MARKUP!r})
"""
