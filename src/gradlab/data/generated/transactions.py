"""The four transaction files, spelt as the public ones are."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from gradlab.data.generated.purchases import Market
from gradlab.data.generated.tables import CHUNK_ROWS

FILES = ("transactions_data.csv", "users_data.csv", "cards_data.csv", "train_fraud_labels.json")
FIRST_ID = 7_475_327
LABELLED_SHARE = 0.67
FRAUD_SHARE = 0.0015  # of those labelled

ERROR_SHARES = {
    "Insufficient Balance": 0.00984,
    "Bad PIN": 0.00241,
    "Technical Glitch": 0.00197,
    "Bad Card Number": 0.00058,
    "Bad Expiration": 0.00046,
    "Bad CVV": 0.00046,
    "Bad Zipcode": 0.00008,
    "Bad PIN,Insufficient Balance": 0.00007,
}
# A reader that guesses the dialect from the start of the public file sees no quotes there.
ROWS_WITHOUT_QUOTES = 20_000


def write(folder: Path, rows: int, seed: int) -> Iterator[int]:
    """Write the files, yielding the rows written so far."""
    transactions_path, users_path, cards_path, labels_path = (folder / name for name in FILES)
    rng = np.random.default_rng(seed)
    market = Market(rng)
    user_money = _dollars("per_capita_income", "yearly_income", "total_debt")
    market.users.sample(fraction=1, shuffle=True, seed=0).with_columns(user_money).write_csv(
        users_path
    )
    market.cards.sort("client_id", "id").with_columns(_dollars("credit_limit")).write_csv(
        cards_path
    )

    next_id, labelled = FIRST_ID, []
    with transactions_path.open("wb") as file:
        for start in range(0, rows, CHUNK_ROWS):
            stop = min(start + CHUNK_ROWS, rows)
            ids = next_id - 1 + rng.geometric(0.817, stop - start).cumsum(dtype=np.int32)
            next_id = int(ids[-1]) + 1
            labelled.append(ids[rng.random(len(ids)) < LABELLED_SHARE])
            chunk = market.purchases(start, stop, rows).select(
                pl.Series("id", ids), pl.all(), _draw_errors(start, stop, rng)
            )
            chunk.with_columns(_dollars_and_cents(chunk["amount"].to_numpy())).write_csv(
                file, include_header=start == 0, datetime_format="%Y-%m-%d %H:%M:%S"
            )
            yield stop
    _write_labels(labels_path, np.concatenate(labelled), rng)


def _dollars(*columns: str) -> list[pl.Expr]:
    return [pl.format("${}", column).alias(column) for column in columns]


def _dollars_and_cents(amount: np.ndarray) -> pl.Expr:
    dollars, cents = np.divmod((100 * np.abs(amount)).round().astype(int), 100)
    sign = pl.Series(["$", "$-"])[np.signbit(amount).astype(int)]
    decimals = pl.Series([f".{value:02}" for value in range(100)])[cents]
    return pl.concat_str(sign, pl.Series(dollars), decimals).alias("amount")


def _draw_errors(start: int, stop: int, rng: np.random.Generator) -> pl.Series:
    shares = list(ERROR_SHARES.values())
    error = rng.choice(len(shares) + 1, stop - start, p=[*shares, 1 - sum(shares)])
    has_comma = error == len(shares) - 1
    error[has_comma & (np.arange(start, stop) < ROWS_WITHOUT_QUOTES)] = 0
    return pl.Series("errors", [*ERROR_SHARES, None])[error]


def _write_labels(path: Path, ids: np.ndarray, rng: np.random.Generator) -> None:
    """One line of JSON, with its keys in no order."""
    rng.shuffle(ids)
    with path.open("w", encoding="ascii") as file:
        file.write('{"target": {')
        for start in range(0, len(ids), CHUNK_ROWS):
            keys = pl.Series(ids[start : start + CHUNK_ROWS])
            labels = pl.Series(["No", "Yes"])[(rng.random(len(keys)) < FRAUD_SHARE).astype(int)]
            pairs = pl.select(pl.format('"{}": "{}"', keys, labels).str.join(", ")).item()
            file.write(f", {pairs}" if start else pairs)
        file.write("}}")
