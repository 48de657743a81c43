"""Progress bars, which appear only where someone watches and only once work has taken a while."""

import sys

from tqdm import tqdm


def progress_bar(label: str, unit: str, total: int | None = None) -> tqdm:
    is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        desc=label, unit=unit, total=total, delay=1, miniters=0, leave=False, disable=not is_watched
    )
