"""Sizers from solved fields, held to the flaws that were measured."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from joblib import Parallel, delayed

from fluxglow.methods.mfl.tube.separation import faintest_rings, patterns_of, tallest_plate
from fluxglow.methods.mfl.tube.settings import Physics, TubeDomain, TubeSettings
from fluxglow.methods.mfl.tube.sizing import GraphName
from fluxglow.runtime.progress import track
from fluxglow_training.export import Exported
from fluxglow_training.mfl.tube.adjustment import Adjusted, adjust
from fluxglow_training.mfl.tube.calibration import calibrate
from fluxglow_training.mfl.tube.examples import Conditions, make_examples
from fluxglow_training.mfl.tube.known import Known
from fluxglow_training.mfl.tube.library import LOCAL, RINGS, draw_shapes
from fluxglow_training.mfl.tube.shapes import Shape
from fluxglow_training.mfl.tube.sizer import fit_sizer, learn_domain

LEAST_MISFIT = 0.04  # a close fit to a few machined flaws does not promise one as close to all others
MOST_MISFIT = 0.35  # past this, the solver is not describing this probe
RING_HEIGHT_ERROR = 0.12  # a ring's signal depends on the magnet's length, which the solver takes as endless
CHECKED_ROWS = 500
WHAT = {"local": "cracks and pits", "ring": "flaws that go all round"}


@dataclass(frozen=True)
class Effort:
    shapes: int
    rings: int
    pulls: int  # of each shape
    ring_pulls: int
    refinement: float  # of the solver's grid
    calibration_flaws: int
    epochs: int


THOROUGH = Effort(
    shapes=1200, rings=360, pulls=28, ring_pulls=14, refinement=1.0, calibration_flaws=8, epochs=40
)
# For the demo and the tests. Its intervals are much wider.
QUICK = Effort(shapes=400, rings=60, pulls=8, ring_pulls=8, refinement=0.625, calibration_flaws=4, epochs=40)


@dataclass(frozen=True)
class TrainedSizing:
    physics: Physics
    calibration_flaws: int
    solved: list[Shape]
    faint: list[Shape]  # those of them that a station would often not find
    graphs: dict[str, Exported]
    domains: dict[GraphName, TubeDomain]
    checks: dict[GraphName, Adjusted]


def learn_sizing(
    known: Sequence[Known], settings: TubeSettings, effort: Effort, seed: int
) -> TrainedSizing | str:
    """Or why the model cannot size."""
    probe, background = settings.probe, settings.background
    if not (local := [each for each in known if each.label.depth_mm and not each.ring]):
        return "no crack or pit that shows a signal has a depth_mm"
    fit = calibrate(local, probe, effort.calibration_flaws, effort.refinement)
    if fit.misfit > MOST_MISFIT:
        return (
            f"the solved fields miss the labelled flaws' signals by {fit.misfit:.0%}. Check the labels and "
            "dataset.toml; the solver is for sensors that read the radial field inside a saturated tube"
        )
    rig, wall = fit.rig, probe.unit_mm
    physics = Physics(
        applied_ka_per_m=rig.steel.applied,
        knee_ka_per_m=rig.steel.knee,
        curved=rig.curved,
        lift_off_mm=rig.lift_off,
        counts_per_mt=rig.counts_per_mt,
        misfit=fit.misfit,
    )
    tallest, misfit = tallest_plate(patterns_of(settings.templates)), max(fit.misfit, LEAST_MISFIT)
    least = np.array(background.local or [0])
    for_local = Conditions(rig, misfit, 0, tallest, least, effort.pulls, effort.refinement)
    for_rings = replace(
        for_local,
        pulls=effort.ring_pulls,
        height_error=RING_HEIGHT_ERROR,
        least=faintest_rings(background, tallest, probe),
    )
    jobs: dict[GraphName, tuple[list[Shape], Conditions]] = {
        "local": (draw_shapes(LOCAL, effort.shapes, wall, rig.span), for_local),
        "ring": (draw_shapes(RINGS, effort.rings, wall, rig.span), for_rings),
    }
    sizing = TrainedSizing(
        physics, fit.flaws, [shape for shapes, _ in jobs.values() for shape in shapes], [], {}, {}, {}
    )
    solved = {}
    for name, (shapes, conditions) in jobs.items():
        solved[name], faint = make_examples(shapes, conditions, seed, f"Solving the fields of {WHAT[name]}")
        sizing.faint.extend(faint)
    fits = Parallel(n_jobs=-1, return_as="generator")(
        delayed(fit_sizer)(each, wall, effort.epochs, seed) for each in solved.values()
    )
    for (name, examples), sizer in zip(
        solved.items(), track(fits, "Fitting sizes", len(solved)), strict=True
    ):
        measured = [each for each in known if each.ring == (name == "ring")]
        sizing.checks[name] = adjust(sizer, measured, wall)
        rows = np.array([each.measured.inputs for each in examples[:: len(examples) // CHECKED_ROWS + 1]])
        sizing.graphs[name] = sizing.checks[name].sizer.export(rows)
        sizing.domains[name] = learn_domain(examples, [each.measured for each in measured], wall)
    return sizing
