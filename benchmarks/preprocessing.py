"""The normal equation's error on fresh rows with preprocessing=robust, as a share of standard's."""

from collections.abc import Iterator
from statistics import geometric_mean

import pandas as pd
from sklearn.metrics import root_mean_squared_error

from benchmarks.harness import Result, public_data

MAX_ROWS = 60_000


def measure(quick: bool) -> Iterator[Result]:
    from gradlab.data.spec import DatasetSpec
    from gradlab.stages.ingest import ingest

    if (folder := public_data()) is None:
        return
    shares = {}
    for path in sorted(folder.glob("suite/*.csv.gz")):
        table = ingest(DatasetSpec(name="suite", path=str(path), target=-1, max_rows=MAX_ROWS))
        orders = (
            table.frame.sample(frac=1, random_state=seed) for seed in range(1 if quick else 5)
        )
        shares[path.name.partition(".")[0]] = geometric_mean(
            error(rows, table.target, tame=True) / error(rows, table.target, tame=False)
            for rows in orders
        )
    detail = ", ".join(f"{name} {share:.2f}" for name, share in shares.items())
    work = "test RMSE of robust over standard, geometric mean"
    yield Result(work, geometric_mean(shares.values()), 1, "", at_most=True, detail=detail)


def error(rows: pd.DataFrame, target: str, tame: bool) -> float:
    from gradlab.data.encoding import Encoder
    from gradlab.models.linear import NormalEquationRegressor

    train, test = rows[: len(rows) * 3 // 4], rows[len(rows) * 3 // 4 :]
    encoder = Encoder.fit(train.drop(columns=target), "one_hot", "mean", scale=True, tame=tame)
    model = NormalEquationRegressor().fit(encoder.transform(train), train[target])
    return float(root_mean_squared_error(test[target], model.predict(encoder.transform(test))))
