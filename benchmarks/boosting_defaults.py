"""Default settings on the public tables: test error against LightGBM, time against CatBoost."""

import time
from collections import defaultdict
from collections.abc import Iterator
from statistics import geometric_mean

from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor

from benchmarks.boosting_inputs import generated, public_tables, rmse
from benchmarks.harness import Result, public_data
from gradlab import BoostingRegressor
from gradlab.models.compiling import thread_count


def measure(quick: bool) -> Iterator[Result]:
    if not (folder := public_data()):
        print("Skipped: set GRADLAB_DATA to the folder of the public data.")
        return
    BoostingRegressor(2).fit(*generated(500, 5))
    threads = thread_count()
    errors, ours, theirs = defaultdict(list), defaultdict(list), defaultdict(list)
    for name, rows in public_tables(folder).items():
        for seed in range(5 if quick else 10):
            train, test = rows.split(len(rows.y) // 5, seed)
            began = time.perf_counter()
            model = BoostingRegressor().fit(*train)
            ours[name].append(time.perf_counter() - began)
            lightgbm = LGBMRegressor(n_jobs=threads, verbosity=-1).fit(*train)
            errors[name].append(rmse(model.predict, test) / rmse(lightgbm.predict, test))
            if seed < (1 if quick else 3):
                catboost = CatBoostRegressor(
                    thread_count=threads, verbose=0, allow_writing_files=False
                )
                began = time.perf_counter()
                catboost.fit(*train, cat_features=list(train.X.select_dtypes("category")))
                theirs[name].append(time.perf_counter() - began)

    ratios = {name: geometric_mean(found) for name, found in errors.items()}
    detail = ", ".join(f"{name} {100 * (1 - ratio):.1f}" for name, ratio in ratios.items())
    below = 100 * (1 - geometric_mean(ratios.values()))
    yield Result("defaults: test RMSE below default LightGBM's", below, 3, "%", detail=detail)
    speeds = {name: min(theirs[name]) / min(ours[name][: len(theirs[name])]) for name in ours}
    detail = ", ".join(f"{name} {speed:.1f}" for name, speed in speeds.items())
    work = "defaults: fit against default CatBoost"
    yield Result(work, geometric_mean(speeds.values()), 5, detail=detail)
