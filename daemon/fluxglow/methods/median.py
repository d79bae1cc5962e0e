"""The median, for the hot paths of both methods."""

import numpy as np
from numpy.typing import NDArray


def median_along(values: NDArray[np.generic], axis: int = 0) -> NDArray[np.floating]:
    """Sorting is several times as quick as `np.median`'s selection. No value may be NaN."""
    ordered = np.sort(values.astype(np.result_type(values, np.float32), copy=False), axis)
    count = values.shape[axis]
    return np.asarray((ordered.take((count - 1) // 2, axis) + ordered.take(count // 2, axis)) / 2)
