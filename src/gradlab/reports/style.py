"""Colours and wording that every figure and table shares."""

import re
from collections.abc import Sequence

import numpy as np

INK, MUTED, GREY, GRID = "#1f2937", "#6b7280", "#9ca3af", "#e5e7eb"
BLUE, ORANGE, GREEN, RED = "#2563eb", "#ea7a0c", "#0f8a5f", "#d12f2f"
ORDERED = ("#f0b323", "#4cb963", "#1b9aaa", "#2f5fd0", "#5b1a78")
DASHED = (5, 4)

LONG_NUMBER = re.compile(r"(?<![\w.])(0\.0*[1-9]|[1-9]\d*\.)\d{8,}(e[-+]?\d+)?\b")
LOSS_LABELS = {
    "squared": "half mean squared error",
    "absolute": "mean absolute error",
    "huber": "mean Huber loss",
    "quantile": "mean pinball loss",
    "poisson": "half mean Poisson deviance",
    "gamma": "half mean gamma deviance",
    "tweedie": "half mean Tweedie deviance",
}


def shortened(text: str, most: int) -> str:
    """One line of at most `most` characters. Both ends stay, as either may tell names apart."""
    text = " ".join(text.split())
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"


def brief(text: str) -> str:
    """With four digits for numbers such as 0.03566929395492823, which a search tries."""
    return LONG_NUMBER.sub(lambda number: f"{float(number[0]):.4g}", text)


def loss_label(loss: str) -> str:
    return LOSS_LABELS.get(loss, f"mean {loss} loss")


def colour_along(colours: Sequence[str], share: float) -> str:
    """The colour that lies `share` of the way from the first of these to the last."""
    channels = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]).T
    stops = np.linspace(0, 1, len(colours))
    return "#" + bytes(round(np.interp(share, stops, channel)) for channel in channels).hex()


def ordered_colours(n: int) -> list[str]:
    """Colours that run from gold to purple, and keep clear of red, which means divergence."""
    return [colour_along(ORDERED, share) for share in np.linspace(0, 1, n)] if n != 1 else [BLUE]
