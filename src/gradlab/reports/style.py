"""Colours and wording that every figure and table shares."""

INK, MUTED, GRID = "#1f2937", "#6b7280", "#e5e7eb"
BLUE, ORANGE, GREEN, RED = "#2563eb", "#ea7a0c", "#0f8a5f", "#d12f2f"


def shortened(text: str, most: int) -> str:
    """One line of at most `most` characters. Both ends stay, as either may tell names apart."""
    text = " ".join(text.split())
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
