"""The report in a real browser."""

import re

import pytest

from gradlab.reports.page import notebook_html, verdict_html
from gradlab.reports.style import RED
from gradlab.verdict.judging import judge
from tests.reports.examples import AWKWARD, awkward, blended_backtest, search, wide_grid
from tests.verdict.made_up import grid_sweep, rate_sweep

# Whatever is cut off, too small to read, or written over other text.
FLAWS = """() => {
    const all = (selector, root = document) => [...root.querySelectorAll(selector)];
    const flaws = all("html, .scroll, td, figure")
        .filter(e => e.scrollWidth > e.clientWidth + 1).map(e => "too wide: " + e.textContent);
    for (const svg of all("figure > svg")) {
        const frame = svg.getBoundingClientRect(), seen = [];
        for (const text of all("text", svg)) {
            const box = text.getBoundingClientRect(), words = text.textContent;
            if (text.getAttribute("font-size") * svg.getScreenCTM().a < 11)
                flaws.push("small: " + words);
            if (box.left < frame.left || box.right > frame.right
                || box.top < frame.top || box.bottom > frame.bottom) flaws.push("cut: " + words);
            if (words != "×" && seen.some(other => box.left < other.right && other.left < box.right
                && box.top < other.bottom && other.top < box.bottom)) flaws.push("over: " + words);
            seen.push(box);
        }
    }
    return flaws;
}"""


@pytest.fixture
def show(page, tmp_path):
    def show(verdict, title="A sweep", notes=()):
        report = tmp_path / "report.html"
        report.write_text(verdict_html(verdict, title, list(notes)), encoding="utf-8")
        page.set_viewport_size({"width": 1280, "height": 720})
        page.goto(report.as_uri())
        return verdict

    return show


def test_a_grid_shows_its_verdict_notes_maps_and_curves_with_no_other_file(page, show):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    verdict = show(judge(grid_sweep(), "val_rmse"), notes=["The data is generated."])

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


@pytest.mark.parametrize("example", [wide_grid, search, blended_backtest, awkward])
def test_everything_can_be_read_on_a_phone_in_a_preview_and_on_a_laptop(page, show, example):
    verdict = show(example())
    score = verdict.cell("val_rmse", verdict.entries[0].scores)
    for width in 390, 514, 760, 860, 960, 1060, 1160, 1280:
        page.set_viewport_size({"width": width, "height": 720})
        assert page.evaluate(FLAWS) == [], width
        assert page.locator("tbody .objective").first.inner_text() == score
    assert page.is_visible("thead")


def test_rates_lie_on_a_log_axis_and_each_curve_has_a_look_of_its_own(page, show):
    show(judge(rate_sweep(), "val_rmse"))

    def x(rate):
        return page.locator("#settings .dots", has_text=f"={rate}:").bounding_box()["x"]

    assert x(0.001) - x(0.0001) == pytest.approx(x(0.01) - x(0.001), abs=1)
    assert x(0.001) - x(0.0001) > 40
    assert page.locator("#settings .plot text", has_text="×").count() == 2

    chart = page.locator("#curves figure").first
    look = "e => e.getAttribute('stroke') + e.getAttribute('stroke-dasharray')"
    curves = chart.locator(".plot path:not(.dots)").all()
    looks = {curve.text_content().split("=")[1]: curve.evaluate(look) for curve in curves}
    assert len(set(looks.values())) == 8
    assert {rate for rate in looks if looks[rate].startswith(RED)} == {"2", "10"}
    keys = chart.locator(":scope > svg > path + text").all()[-8:]
    in_legend = f"e => ({look})(e.previousElementSibling)"
    assert {key.text_content().split()[0]: key.evaluate(in_legend) for key in keys} == looks


def test_a_search_is_shown_with_few_digits(page, show):
    show(search())
    page.eval_on_selector("code", "e => e.remove()")  # a made-up run's id is its settings
    assert "0.002832" in page.inner_text("#leaderboard")
    assert not re.search(r"\d{9}", page.inner_text("body"))


def test_the_final_model_its_blend_and_drivers_and_a_backtest_are_shown(page, show):
    verdict = show(blended_backtest())
    assert verdict.final in page.inner_text("#verdict")
    boosting, network = (
        page.locator("#blend .plot path", has_text=name).evaluate("e => e.getTotalLength()")
        for name in verdict.blend
    )
    assert boosting / network == pytest.approx(0.62 / 0.38, rel=0.01)
    assert page.locator("#periods .plot .dots").count() == 5
    assert page.locator("#drivers figure").count() == 3
    deviance = page.locator("#curves figure", has_text="Poisson deviance").first
    assert set(deviance.locator(".plot title").all_text_contents()) == {"boosting"}


def test_users_text_stays_text(page, show):
    show(awkward(), title=AWKWARD, notes=[AWKWARD])

    assert page.locator("img, script").count() == 0
    assert page.title() == AWKWARD
    for section in page.locator("section").all():
        assert AWKWARD in section.text_content()


def test_in_a_notebook_it_is_shown_whole_and_no_style_crosses_over(page):
    page.set_content("<style>td { color: red }</style><h1>Mine</h1><div></div>")
    size = "e => getComputedStyle(e).fontSize"
    before = page.eval_on_selector("h1", size)
    output = notebook_html(verdict_html(awkward(), AWKWARD, []))
    page.eval_on_selector("div", "(e, output) => e.innerHTML = output", output)

    report = page.frame_locator("iframe")
    assert report.locator("h1").inner_text() == AWKWARD
    assert page.eval_on_selector("h1", size) == before
    cell = report.locator("td.objective").first
    assert cell.evaluate("e => getComputedStyle(e).color") != "rgb(255, 0, 0)"
    page.wait_for_function("frames[0].document.body.offsetHeight <= frames[0].innerHeight")
