"""The 22 grey-level co-occurrence features of William et al. (2023), as IBSI defines them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

NAMES = (
    *("UNF", "ETR", "DSL", "CST", "ID", "CN", "H", "AC", "CS", "CP", "MP"),
    *("SS", "SA", "SV", "SE", "DV", "DE", "IMC1", "IMC2", "MCC", "INN", "IDN"),
)
NEIGHBOURS = ((0, 1), (1, 1), (1, 0), (1, -1))  # rows down, columns right
COMPRESSION = 100.0  # grey levels are even up to 1/100 of the span, and logarithmic above

Floats = NDArray[np.float64]


def cooccurrence(
    grey: NDArray[np.integer], levels: int, steps: Sequence[tuple[int, int]] = NEIGHBOURS
) -> Floats:
    """Symmetric counts of the pairs of levels, from 0, that lie one of `steps` apart."""
    rows, columns = grey.shape
    second = grey.astype(np.intp)
    first = second * levels
    counts = np.zeros(levels * levels)
    for down, right in steps:
        start, stop = max(0, -right), columns - max(0, right)
        pairs = first[: rows - down, start:stop] + second[down:, start + right : stop + right]
        counts += np.bincount(pairs.ravel(), minlength=levels * levels)
    square = counts.reshape(levels, levels)
    return square + square.T


def _entropy(shares: NDArray[np.number]) -> float:
    shares = shares[shares > 0]
    return float(-shares @ np.log2(shares))


def _maximal_correlation(joint: Floats, px: Floats, py: Floats) -> float:
    rows, columns = px > 0, py > 0
    if min(rows.sum(), columns.sum()) < 2:
        return 1.0
    scaled = joint[rows][:, columns] / np.sqrt(np.outer(px[rows], py[columns]))
    return float(np.sqrt(max(np.linalg.eigvalsh(scaled @ scaled.T)[-2], 0)))


def haralick(counts: Floats) -> Floats:
    """The features of a co-occurrence matrix, in the order of `NAMES`. A flat image has correlation 1."""
    levels = len(counts)
    joint = counts / counts.sum()
    i, j = np.nonzero(joint)
    p = joint[i, j]
    px, py = joint.sum(axis=1), joint.sum(axis=0)
    level, gap, total = np.arange(1.0, levels + 1), np.arange(float(levels)), np.arange(2.0, 2 * levels + 1)
    p_gap = np.bincount(np.abs(i - j), p, levels)
    p_total = np.bincount(i + j, p, 2 * levels - 1)
    mean_x, mean_y, mean_gap = px @ level, py @ level, p_gap @ gap
    variance_x, variance_y = px @ (level - mean_x) ** 2, py @ (level - mean_y) ** 2
    covariance = p @ ((i + 1 - mean_x) * (j + 1 - mean_y))
    centred = total - mean_x - mean_y
    entropy, entropy_x, entropy_y = _entropy(p), _entropy(px), _entropy(py)
    information = max(entropy_x + entropy_y - entropy, 0)
    flat = min(np.count_nonzero(px), np.count_nonzero(py)) < 2
    features = {
        "UNF": p @ p,
        "ETR": entropy,
        "DSL": mean_gap,
        "CST": p_gap @ gap**2,
        "ID": p_gap @ (1 / (1 + gap)),
        "CN": 1 if flat else covariance / np.sqrt(variance_x * variance_y),
        "H": p_gap @ (1 / (1 + gap**2)),
        "AC": covariance + mean_x * mean_y,
        "CS": p_total @ (centred**2 * centred),
        "CP": p_total @ (centred**2) ** 2,
        "MP": p.max(),
        "SS": variance_x,
        "SA": mean_x + mean_y,
        "SV": p_total @ centred**2,
        "SE": _entropy(p_total),
        "DV": p_gap @ (gap - mean_gap) ** 2,
        "DE": _entropy(p_gap),
        "IMC1": 0 if flat else -information / max(entropy_x, entropy_y),
        "IMC2": np.sqrt(-np.expm1(-2 * information)),
        "MCC": _maximal_correlation(joint, px, py),
        "INN": p_gap @ (1 / (1 + gap / levels)),
        "IDN": p_gap @ (1 / (1 + (gap / levels) ** 2)),
    }
    return np.array([features[name] for name in NAMES], dtype=np.float64)


def quantise(field: NDArray[np.floating], span: float, levels: int) -> NDArray[np.intp]:
    """Grey levels for a field from `-span` to `span`.

    The scale is fixed, because stretching each scan would throw the flaw's depth away. It is finer near
    zero, or a shallow flaw would have only two or three levels.
    """
    shares = np.arcsinh(field * (COMPRESSION / span)) / np.arcsinh(COMPRESSION)
    return np.asarray(np.clip(np.rint(shares * (levels / 2)) + levels // 2, 0, levels - 1), dtype=np.intp)


def texture(field: NDArray[np.floating], span: float, levels: int) -> Floats:
    return haralick(cooccurrence(quantise(field, span, levels), levels))
