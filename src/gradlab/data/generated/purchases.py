"""Who buys what, when and for how much.

An amount comes from a score of unit variance, which is a sum of independent effects. The score
is then bent into the shape of the public amounts.
"""

from datetime import date

import numpy as np
import polars as pl

from gradlab.data.generated import customers, merchants

FIRST_DAY, LAST_DAY, FIRST_CHIP_DAY = date(2010, 1, 1), date(2019, 10, 31), date(2015, 1, 1)
DAYS = (LAST_DAY - FIRST_DAY).days + 1
# Relative traffic in each hour of the day.
TRAFFIC = np.repeat([4.0, 26.0, 14.0, 5.0], [6, 11, 6, 1])

# The share of the score's variance that each effect has.
VARIANCE = {
    "category": 0.32,
    "income": 0.022,
    "client": 0.16,
    "habit": 0.10,  # of this client in this category
    "merchant": 0.09,
    "hour": 0.03,
    "noise": 0.278,
}
WEIGHT = {effect: share**0.5 for effect, share in VARIANCE.items()}
SCORES, DOLLARS = np.array(
    [
        (-3.2, 0),
        (-2.2, 0.7),
        (-1.6, 2),
        (-0.7, 10.6),
        (-0.05, 31),
        (0.65, 65),
        (1.7, 145),
        (2.45, 320),
        (3.3, 1_000),
        (4.3, 2_000),
        (5.5, 6_820.20),
    ]
).T

LOYALTY = 0.92  # the share of purchases made at the client's usual merchant of that category
AWAY_SHARE, ABROAD_SHARE = 0.15, 0.0076  # of purchases in person
CHIP_USE = 0.93  # once both the card and the tills have one
PAYMENTS = pl.Series("use_chip", ["Swipe Transaction", "Chip Transaction", "Online Transaction"])


class Market:
    """The people and merchants of one seed, from which any number of purchases can be drawn."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._owners, self._active_cards = customers.card_owners(rng)
        self.users = customers.make_users(self._owners, rng)
        self.cards = customers.make_cards(self._owners, self.users, rng)
        self._has_chip = (self.cards["has_chip"] == "YES").to_numpy()
        self._categories = merchants.make_categories(rng)
        self._places = merchants.make_places(rng)
        self._merchant_ids = 1 + rng.choice(100_000, merchants.MERCHANTS, replace=False)
        self._home = rng.integers(merchants.TOWNS, size=customers.USERS)

        by_client_and_category = (customers.USERS, merchants.CATEGORIES)
        # The power gives each category a few large chains and a long tail of small shops.
        self._usual_rank = rng.random(by_client_and_category) ** 12
        income = np.log(self.users["per_capita_income"].to_numpy())
        client = WEIGHT["income"] * (income - income.mean()) / income.std()
        client += rng.normal(0, WEIGHT["client"], customers.USERS)
        self._usual_score = (
            client[:, None]
            + WEIGHT["category"] * self._categories.price_level
            + rng.normal(0, WEIGHT["habit"], by_client_and_category)
        )
        self._merchant_score = self._draw_merchant_scores()

    def purchases(self, start: int, stop: int, total: int) -> pl.DataFrame:
        """Rows `start` to `stop` of `total`, in date order, with the amount in dollars."""
        rng, categories, count = self._rng, self._categories, stop - start
        minute = _minutes((np.arange(start, stop) + rng.random(count)) / total)
        card = rng.choice(self._active_cards, count)
        client = self._owners[card]
        category = rng.choice(merchants.CATEGORIES, count, p=categories.share)
        is_loyal = rng.random(count) < LOYALTY
        rank = np.where(is_loyal, self._usual_rank[client, category], rng.random(count))
        merchant = categories.merchant(category, rank)
        is_online = rng.random(count) < categories.online_share[category]
        could_chip = self._has_chip[card] & (minute // 1440 >= (FIRST_CHIP_DAY - FIRST_DAY).days)
        payment = np.where(is_online, 2, could_chip & (rng.random(count) < CHIP_USE))
        return pl.DataFrame(
            {
                "date": np.datetime64(FIRST_DAY, "ms") + minute.astype("timedelta64[m]"),
                "client_id": client,
                "card_id": card,
                "amount": self._draw_amounts(client, category, merchant, minute // 60 % 24),
                "use_chip": PAYMENTS[payment],
                "merchant_id": self._merchant_ids[merchant],
                **self._places[self._draw_places(client, is_online)].to_dict(),
                "mcc": categories.code[category],
            }
        )

    def _draw_merchant_scores(self) -> np.ndarray:
        scores = self._rng.normal(0, WEIGHT["merchant"], merchants.MERCHANTS)
        # The largest chain has so much of the trade that its score would move the category's.
        scores[self._categories.first_merchant] = 0
        return scores

    def _draw_amounts(
        self, client: np.ndarray, category: np.ndarray, merchant: np.ndarray, hour: np.ndarray
    ) -> np.ndarray:
        rng, count = self._rng, len(client)
        score = self._usual_score[client, category] + self._merchant_score[merchant]
        score += WEIGHT["hour"] * 2**0.5 * np.sin(np.pi * (np.arange(24) - 12) / 12)[hour]
        score += rng.normal(0, WEIGHT["noise"], count)
        amount = np.expm1(np.interp(score, SCORES, np.log1p(DOLLARS)))

        refunds = np.flatnonzero(rng.random(count) < self._categories.refund_share[category])
        size = rng.choice(3, len(refunds), p=[0.001, 0.899, 0.1])
        # The smallest are written "$-0.00", as in the public file.
        amount[refunds] = -rng.uniform(
            np.take([0, 50, 100], size), np.take([0, 100, 500], size)
        ).round()
        return amount

    def _draw_places(self, client: np.ndarray, is_online: np.ndarray) -> np.ndarray:
        rng, count = self._rng, len(client)
        chance = rng.random(count)
        return np.select(
            [is_online, chance < ABROAD_SHARE, chance < AWAY_SHARE],
            [
                merchants.ONLINE,
                rng.integers(merchants.TOWNS, merchants.ONLINE, count),
                rng.integers(merchants.TOWNS, size=count),
            ],
            self._home[client],
        )


def _minutes(progress: np.ndarray) -> np.ndarray:
    """Minutes since the first midnight, by which that share of all purchases has been made."""
    day, share_of_day = np.divmod(progress * DAYS, 1)
    share_by_hour = np.append(0, TRAFFIC.cumsum()) / TRAFFIC.sum()
    return (1440 * day + np.interp(share_of_day, share_by_hour, 60 * np.arange(25))).astype(int)
