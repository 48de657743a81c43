"""Ingest and clean against the plain pandas recipe, each in a process of its own."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.harness import Result, speed_up

FULL_ROWS = 13_305_915
ROOT = Path(__file__).parents[1]
DERIVED = {
    "ratio": "total_debt / yearly_income",
    "online_limit": "if(use_chip = 'Online Transaction', ln(credit_limit), 0)",
    "card_days": "date - acct_open_date",
}


@dataclass(frozen=True)
class Run:
    seconds: float  # of the whole process, imports included
    gigabytes: float
    rows: int


def measure(quick: bool) -> Iterator[Result]:
    from gradlab.data.generated import write

    with tempfile.TemporaryDirectory() as scratch:
        tenth = write("transactions", Path(scratch, "tenth"), FULL_ROWS // 10)
        full = None if quick else write("transactions", Path(scratch, "full"), FULL_ROWS)
        yield from compare(tenth, full)


def compare(tenth: Path, full: Path | None) -> Iterator[Result]:
    ours, peer = best_run("gradlab", full or tenth), best_run("pandas", full or tenth)
    if ours.rows != peer.rows:
        raise AssertionError(f"gradlab kept {ours.rows} rows and pandas {peer.rows}")
    work = f"ingest and clean, cold, {'13.3' if full else '1.3'} million rows"
    # The higher target is for the full size; at a tenth of it, imports are much of our time.
    yield speed_up(work, {"gradlab": ours.seconds, "pandas": peer.seconds}, 7 if full else 2)
    detail = f"pandas {peer.gigabytes:.2f} GB"
    yield Result("  its peak memory", ours.gigabytes, 2, " GB", at_most=True, detail=detail)
    rich, derived = (best_run(name, full or tenth) for name in ("rich", "derived"))
    yield Result("  the same with the rich features", rich.gigabytes, 2, " GB", at_most=True)
    yield speed_up(
        "  with a ratio, a conditional and a difference of dates derived",
        {"gradlab": derived.seconds, "pandas, which derives nothing": peer.seconds},
        5 if full else 2,
    )
    if full:
        small = best_run("gradlab", tenth)
        for name, growth in {
            "time": ours.seconds / small.seconds,
            "memory": ours.gigabytes / small.gigabytes,
        }.items():
            yield Result(f"  growth in {name} for ten times the rows", growth, 10, at_most=True)


def best_run(contender: str, folder: Path, repeats: int = 2) -> Run:
    command = [sys.executable, "-m", "benchmarks.ingest", contender, str(folder)]
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        printed = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
        runs.append(Run(time.perf_counter() - start, *json.loads(printed)))
    return min(runs, key=lambda run: run.seconds)


def with_gradlab(*datasets: str, folder: Path, derive: bool = False) -> int:
    import msgspec
    import yaml

    from gradlab.data.spec import DatasetSpec
    from gradlab.stages.clean import clean
    from gradlab.stages.ingest import ingest

    declared = {"derive": DERIVED} if derive else {}
    for name in datasets:
        declared |= yaml.safe_load((ROOT / f"conf/dataset/{name}.yaml").read_text())
    del declared["defaults"]
    spec = msgspec.convert(declared | {"path": str(folder)}, DatasetSpec)
    return len(clean(ingest(spec), spec).frame)


def with_pandas(folder: Path) -> int:
    """As the study has it: every column, money cell by cell, json.load and three merges."""
    import pandas as pd

    rows, cards, users = (
        pd.read_csv(folder / f"{name}_data.csv") for name in ("transactions", "cards", "users")
    )
    money = {"amount", "credit_limit", "per_capita_income", "yearly_income", "total_debt"}
    for frame in (rows, cards, users):
        for name in money.intersection(frame):
            frame[name] = frame[name].apply(lambda cell: float(cell.replace("$", "")))
    with (folder / "train_fraud_labels.json").open() as file:
        fraud = json.load(file)["target"]
    labels = pd.DataFrame({"id": list(map(int, fraud)), "is_fraud": list(fraud.values())})
    rows = rows.merge(labels, on="id", how="left")
    rows = rows.merge(cards, left_on="card_id", right_on="id", how="left", suffixes=("", "_card"))
    rows = rows.merge(users, left_on="client_id", right_on="id", how="left", suffixes=("", "_user"))
    sound = rows["errors"].isna() & (rows["is_fraud"] != "Yes") & (rows["amount"] >= 0)
    features = ["per_capita_income", "yearly_income", "credit_limit", "credit_score", "current_age"]
    return len(rows.loc[sound & (rows["card_on_dark_web"] != "Yes"), [*features, "amount"]])


def peak_gigabytes() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # Linux's getrusage would also count the peak of the parent process
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


if __name__ == "__main__":
    contenders: dict[str, Callable[..., int]] = {
        "gradlab": partial(with_gradlab, "transactions"),
        "rich": partial(with_gradlab, "transactions", "transactions_rich"),
        "derived": partial(with_gradlab, "transactions", derive=True),
        "pandas": with_pandas,
    }
    kept = contenders[sys.argv[1]](folder=Path(sys.argv[2]))
    print(json.dumps([peak_gigabytes(), kept]))
