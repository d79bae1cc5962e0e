"""How well one dimension was sized."""

import numpy as np

from fluxglow.methods.mfl.glcm import Floats

Figures = dict[str, float | None]


def sizing_figures(true: Floats, estimated: Floats, low: Floats, high: Floats) -> Figures:
    errors = estimated - true
    return {
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "mae": float(np.abs(errors).mean()),
        "r2": float(1 - np.mean(errors**2) / true.var()) if np.ptp(true) > 0 else None,
        "bias": float(errors.mean()),
        "coverage": float(np.mean((low <= true) & (true <= high))),
        "interval_width": float(np.mean(high - low)),
    }


def sizing_line(name: str, figures: Figures) -> str:
    r2 = "" if figures["r2"] is None else f", R² {figures['r2']:.3f}"
    return (
        f"{name.capitalize()}: RMSE {figures['rmse']:.3f} mm, MAE {figures['mae']:.3f}, "
        f"bias {figures['bias']:+.3f}{r2}; the 90% intervals hold {figures['coverage']:.0%} "
        f"and are {figures['interval_width']:.3f} mm wide"
    )
