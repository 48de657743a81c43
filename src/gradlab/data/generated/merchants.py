"""Made-up merchants, their categories and the places where they trade."""

from dataclasses import dataclass

import numpy as np
import polars as pl

MERCHANTS = 74_831
CATEGORIES = 109

# The busiest categories of the public data: code, share of purchases, mean log(1 + amount),
# share online, share refunded. The others are drawn at random.
COMMON_CATEGORIES = np.array(
    [
        (5411, 0.117, 2.6, 0.00, 0.00),  # groceries
        (5499, 0.110, 2.6, 0.00, 0.21),  # other food
        (5541, 0.109, 3.3, 0.00, 0.20),  # fuel
        (5812, 0.079, 2.8, 0.00, 0.00),  # restaurants
        (5912, 0.057, 3.4, 0.00, 0.00),  # pharmacies
        (4829, 0.045, 4.3, 0.00, 0.00),  # money transfer
        (5300, 0.044, 3.8, 0.00, 0.00),  # wholesale clubs
        (4784, 0.044, 3.5, 1.00, 0.00),  # tolls
        (5814, 0.039, 2.8, 0.00, 0.00),  # fast food
        (4121, 0.037, 3.1, 0.57, 0.00),  # taxis
        (7538, 0.037, 3.8, 0.00, 0.00),  # garages
        (5311, 0.035, 3.7, 0.23, 0.00),  # department stores
        (5813, 0.021, 3.1, 0.00, 0.00),  # bars
        (4900, 0.019, 4.6, 0.32, 0.00),  # utilities
        (5310, 0.018, 3.4, 0.00, 0.00),  # discount stores
        (5942, 0.016, 2.4, 0.00, 0.00),  # books
        (4814, 0.016, 4.5, 0.45, 0.00),  # telephone
    ]
)

STATES = (  # noqa: SIM905
    "AK AL AR AZ CA CO CT DC DE FL GA HI IA ID IL IN KS KY LA MA MD ME MI MN MO MS MT NC ND NE NH "
    "NJ NM NV NY OH OK OR PA RI SC SD TN TX UT VA VT WA WI WV WY"
).split()
COUNTRIES = ["Canada", "China", "France", "Italy", "Japan", "Mexico", "United Kingdom"]

# Rows of the table of places: towns at home, then towns abroad, then the web.
TOWNS = 12_000
FOREIGN_TOWNS = 200
ONLINE = TOWNS + FOREIGN_TOWNS


@dataclass(frozen=True)
class Categories:
    code: np.ndarray
    share: np.ndarray
    price_level: np.ndarray  # mean 0 and variance 1 over purchases
    online_share: np.ndarray
    refund_share: np.ndarray
    # Merchants are numbered category by category.
    first_merchant: np.ndarray
    merchant_count: np.ndarray

    def merchant(self, category: np.ndarray, rank: np.ndarray) -> np.ndarray:
        """The merchant that lies at `rank`, in [0, 1), among those of its category."""
        return self.first_merchant[category] + (rank * self.merchant_count[category]).astype(int)


def make_categories(rng: np.random.Generator) -> Categories:
    count = CATEGORIES - len(COMMON_CATEGORIES)
    tail = 1 / np.arange(5, 5 + count) ** 1.5
    rare = np.column_stack(
        [
            3000 + rng.choice(1000, count, replace=False),
            tail / tail.sum() * (1 - COMMON_CATEGORIES[:, 1].sum()),
            rng.normal(np.linspace(3.6, 5.6, count), 0.6),  # the rarer, the dearer
            np.full(count, 0.2),
            np.full(count, 0.03),
        ]
    )
    code, share, level, online, refund = np.vstack([COMMON_CATEGORIES, rare]).T
    level = level - share @ level
    level /= np.sqrt(share @ level**2)
    merchants = 1 + rng.multinomial(MERCHANTS - CATEGORIES, share)
    first = merchants.cumsum() - merchants
    return Categories(code.astype(int), share, level, online, refund, first, merchants)


def make_places(rng: np.random.Generator) -> pl.DataFrame:
    """Only towns at home have a zip, and the web has no state either."""
    states = [*rng.choice(STATES, TOWNS).tolist(), *rng.choice(COUNTRIES, FOREIGN_TOWNS).tolist()]
    zips = [f"{code}.0" for code in rng.integers(1_000, 100_000, TOWNS).tolist()]
    return pl.DataFrame(
        {
            "merchant_city": [*(f"Town {town}" for town in range(ONLINE)), "ONLINE"],
            "merchant_state": [*states, None],
            "zip": zips + [None] * (FOREIGN_TOWNS + 1),
        }
    )
