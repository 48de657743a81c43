"""The one early-stopping rule of every model that learns step by step."""

import numpy as np

from gradlab.models.compiling import kernel


@kernel()
def stopping_point(
    val_loss: np.ndarray, min_gain: float, patience: int | None
) -> tuple[int, int | None]:
    """The step whose model to keep, and the step at which to stop (None: go on).

    `val_loss[0]` belongs to the untrained model. A step improves if its loss is more than
    `min_gain` below that of the last step that improved, so small gains add up. The fit stops after
    `patience` steps without one and keeps the step of lowest loss; without patience, the last.
    Losses after the stop are ignored, so a curve may be computed in blocks and judged afterwards.
    """
    best = improved = 0
    stop = None
    for step in range(1, len(val_loss)):
        if patience is None or val_loss[step] < val_loss[best]:
            best = step
        if val_loss[step] < val_loss[improved] - min_gain:
            improved = step
        elif step - improved >= (len(val_loss) if patience is None else patience):
            stop = step
            break
    return best, stop
