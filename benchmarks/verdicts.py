"""How often the verdict is wrong, with the real estimators on drawn tables."""

from collections.abc import Iterator
from statistics import fmean

from threadpoolctl import threadpool_limits

from benchmarks.harness import Result

SIZES = 100, 440, 3000
LINEAR_SWEEPS = (
    {"normal_equation": {}, "sgd": {}, "batch_gd": {}},
    {"normal_equation": {}, "sgd": {"learning_rate": 0.003, "patience": 30}},
)
UNLIKE = {"normal_equation": {}, "sgd": {}, "tree": {}, "boosting": {"learning_rate": 0.1}}


def measure(quick: bool) -> Iterator[Result]:
    from tests.verdict.simulated import friedman, is_false, linear, regret, sweep

    with threadpool_limits(1):
        repeats = 10 if quick else 100
        for split in "kfold", "backtest", "random", "group", "time":
            rates = [
                100
                * fmean(
                    is_false(*sweep(linear, size, seed, split, LINEAR_SWEEPS[seed % 2]))
                    for seed in range(repeats)
                )
                for size in SIZES
            ]
            detail = ", ".join(f"{rate:g}% at {n:,}" for rate, n in zip(rates, SIZES, strict=True))
            yield Result(f"false verdicts, split={split}", max(rates), 5, "%", True, detail)
        behind = [
            regret(*sweep(draw, size, seed, "auto", UNLIKE))
            for draw in (linear, friedman)
            for size in (100, 200, 1000, 5000)
            for seed in range(2 if quick else 10)
        ]
        yield Result("the recommendation behind the leader", 100 * fmean(behind), 1, "%", True)
