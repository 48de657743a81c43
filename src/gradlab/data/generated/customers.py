"""Made-up users and their cards, with the columns and rough spreads of the public files.

Row i of each table has id i. Money is in whole dollars.
"""

import numpy as np
import polars as pl

USERS = 2_000
CARDS = 6_146
ACTIVE_USERS = 1_219
ACTIVE_CARDS = 4_071
THIS_YEAR = 2020


def card_owners(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The user who owns each card, and the cards that transact. Every user has a card."""
    users = rng.permutation(USERS)
    active, idle = users[:ACTIVE_USERS], users[ACTIVE_USERS:]
    further_active = rng.choice(active, ACTIVE_CARDS - len(active))
    further_idle = rng.choice(users, CARDS - ACTIVE_CARDS - len(idle))
    cards = rng.permutation(CARDS)
    owners = np.empty(CARDS, dtype=np.int64)
    owners[cards] = np.concatenate([active, further_active, idle, further_idle])
    return owners, cards[:ACTIVE_CARDS]


def make_users(owners: np.ndarray, rng: np.random.Generator) -> pl.DataFrame:
    age = (18 + 84 * rng.beta(1.2, 2.5, USERS)).astype(int)
    per_capita_income = rng.lognormal(np.log(21_400), 0.37, USERS)
    yearly_income = per_capita_income * rng.lognormal(np.log(1.95), 0.2, USERS)
    debt = yearly_income * rng.gamma(3, 0.49, USERS) * (rng.random(USERS) > 0.05)
    return pl.DataFrame(
        {
            "id": np.arange(USERS),
            "current_age": age,
            "retirement_age": rng.normal(66.7, 3.6, USERS).clip(50, 79).astype(int),
            "birth_year": THIS_YEAR - 1 - age,
            "birth_month": rng.integers(1, 13, USERS),
            "gender": rng.choice(["Female", "Male"], USERS),
            "address": [f"{user + 1} Example Street" for user in range(USERS)],
            "latitude": rng.normal(37.4, 5.1, USERS).round(2),
            "longitude": rng.uniform(-120, -69, USERS).round(2),
            "per_capita_income": per_capita_income.astype(int),
            "yearly_income": yearly_income.astype(int),
            "total_debt": debt.astype(int),
            "credit_score": rng.normal(711, 68, USERS).clip(480, 850).astype(int),
            "num_credit_cards": np.bincount(owners),
        }
    )


def make_cards(owners: np.ndarray, users: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    def months(years: np.ndarray) -> list[str]:
        return [f"{m:02}/{y}" for m, y in zip(rng.integers(1, 13, CARDS), years, strict=True)]

    brands = ["Mastercard", "Visa", "Amex", "Discover"]
    card_type = rng.choice(["Debit", "Credit", "Debit (Prepaid)"], CARDS, p=[0.57, 0.335, 0.095])
    income = users["per_capita_income"].to_numpy()[owners]
    limit = rng.gamma(6, 1 / 6, CARDS) * np.select(
        [card_type == "Debit", card_type == "Credit"], [0.8 * income, 0.48 * income], 64
    )
    opened = rng.integers(1995, 2010, CARDS)
    return pl.DataFrame(
        {
            "id": np.arange(CARDS),
            "client_id": owners,
            "card_brand": rng.choice(brands, CARDS, p=[0.52, 0.38, 0.065, 0.035]),
            "card_type": card_type,
            # Twelve nines and then the id: nobody could take one for a real number.
            "card_number": 9999_9999_9999_0000 + np.arange(CARDS),
            "expires": months(rng.integers(THIS_YEAR, THIS_YEAR + 5, CARDS)),
            "cvv": rng.integers(0, 1000, CARDS),
            "has_chip": rng.choice(["YES", "NO"], CARDS, p=[0.895, 0.105]),
            "num_cards_issued": rng.choice([1, 2, 3], CARDS, p=[0.51, 0.48, 0.01]),
            "credit_limit": limit.astype(int),
            "acct_open_date": months(opened),
            "year_pin_last_changed": rng.integers(opened, THIS_YEAR + 1),
            "card_on_dark_web": ["No"] * CARDS,
        }
    )
