"""The report in a real browser."""

import pytest

from gradlab.reports.page import verdict_html
from gradlab.reports.style import RED
from gradlab.verdict.judging import judge
from tests.verdict.made_up import failed, grid_sweep, rate_sweep, trial


@pytest.fixture
def show(page, tmp_path):
    def show(trials, title="A sweep", notes=()):
        verdict = judge(trials, "val_rmse")
        report = tmp_path / "report.html"
        report.write_text(verdict_html(verdict, title, list(notes)), encoding="utf-8")
        page.set_viewport_size({"width": 1280, "height": 720})
        page.goto(report.as_uri())
        return verdict

    return show


def test_a_grid_shows_its_verdict_notes_maps_and_curves_with_no_other_file(page, show):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    verdict = show(grid_sweep(), notes=["The data is generated."])

    assert requests == [page.url]
    assert verdict.headline in page.inner_text("#verdict")
    assert page.get_by_text("The data is generated.").bounding_box()["y"] < 200
    assert page.locator("#leaderboard tbody tr").count() == 48
    assert "mean baseline" in page.inner_text("#leaderboard tfoot")
    assert page.locator("#heat-maps figure").count() == 3
    (choice,) = (entry for entry in verdict.entries if entry.recommended)
    cell = page.locator("#heat-maps text", has_text=choice.label)
    shown = float(cell.text_content().removesuffix(choice.label))
    assert shown == pytest.approx(choice.scores["val_rmse"].mean, abs=1e-4)
    assert page.locator("#settings figure").count() == 3
    assert page.locator("#curves figure").count() == 6
    too_wide = "e => e.scrollWidth > e.clientWidth"
    assert not page.eval_on_selector("html", too_wide)
    assert not page.eval_on_selector(".scroll", too_wide)


def test_rates_lie_on_a_log_axis_and_diverged_curves_are_shown(page, show):
    show(rate_sweep())

    def x(rate):
        return page.locator("#settings .dots", has_text=f"={rate}:").bounding_box()["x"]

    assert x(0.001) - x(0.0001) == pytest.approx(x(0.01) - x(0.001), abs=1)
    assert x(0.001) - x(0.0001) > 40
    assert page.locator("#settings text", has_text="×").count() == 2
    assert page.locator("#curves figure").first.locator(f".plot [stroke='{RED}']").count() == 2


def test_users_text_stays_text(page, show):
    text = '"><img src=x></title></svg> größe & {{ 1 }}'
    trials = [trial({text: value, "model": m}, 1.2) for value in (text, "b") for m in (text, "c")]
    show([*trials, failed({text: "c"}, text)], title=text, notes=[text])

    assert page.locator("img, script").count() == 0
    assert page.title() == text
    for section in "#notes", "#failures", "#leaderboard", "#heat-maps", "#settings", "#curves":
        assert text in page.text_content(section)
