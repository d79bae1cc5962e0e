"""What `train` tells its user about a model for whole tubes."""

from collections.abc import Iterator
from typing import Any

from fluxglow.domain.text import printable
from fluxglow.methods.mfl.tube.settings import TubeSettings
from fluxglow_training.mfl.figures import sizing_line
from fluxglow_training.mfl.remarks import FEW, NAMED, named
from fluxglow_training.mfl.tube.harmless import Learnt
from fluxglow_training.mfl.tube.known import Tally
from fluxglow_training.mfl.tube.physics import WHAT, TrainedSizing

DEEP = 0.4  # of the wall: where tubes are usually plugged


def validation(tally: Tally, harmless: Learnt, sizing: TrainedSizing | str) -> dict[str, Any]:
    counts = {
        "flaws": len({each.identity for each in tally.known}),
        "missed": len(tally.missed),
        "unlabelled_signals": len(harmless.left),
        "harmless_signals": len(harmless.cleared),
        "physics_assisted": isinstance(sizing, TrainedSizing),
    }
    return counts if isinstance(sizing, str) else counts | sizing.checks["local"].figures


def _on_sizing(sizing: TrainedSizing) -> Iterator[str]:
    physics = sizing.physics
    yield f"The model is physics-assisted: it learnt sizes from {len(sizing.solved)} solved flaws."
    yield (
        f"The solver matches {sizing.calibration_flaws} labelled flaws to {physics.misfit:.0%} of their "
        f"signals, with a lift-off of {physics.lift_off_mm:.2f} mm, a field of "
        f"{physics.applied_ka_per_m:.0f} kA/m and a {'curved' if physics.curved else 'flat'} wall."
    )
    for name, check in sizing.checks.items():
        if check.figures:
            each = "specimen" if check.by_specimen else "flaw"
            yield f"Sizing {check.flaws} labelled {WHAT[name]}, with each {each} held out of the last fit:"
            yield from (f"  {sizing_line(size, figures)}" for size, figures in check.figures.items())
    if sizing.checks["local"].flaws < FEW:
        yield "WARNING: these few flaws also set the solver, so the figures say little. Evaluate on others."
    else:
        yield "These flaws also set the intervals' width, and some of them the solver. Evaluate on others."
    if not sizing.checks["ring"].figures:
        yield "No thinning is labelled, so its sizes rest on the solver alone."


def _on_faint(sizing: TrainedSizing, wall: float) -> Iterator[str]:
    deep = [shape for shape in sizing.faint if shape.depth >= DEEP * wall]
    if local := [shape for shape in deep if not shape.is_ring]:
        yield (
            f"WARNING: {len(local)} solved cracks and pits over {DEEP:.0%} deep are lost in the background. "
            f"The longest is {max(shape.length for shape in local):.1f} mm."
        )
    longest = max(shape.width for shape in sizing.solved)
    unseen = min((shape.width for shape in deep if shape.is_ring), default=longest)
    yield f"Thinning of {DEEP:.0%} may go unseen if it is spread over {unseen:.0f} mm or more."


def summary(
    settings: TubeSettings, tally: Tally, harmless: Learnt, sizing: TrainedSizing | str
) -> Iterator[str]:
    kinds = ", ".join(f"{kind}s" for kind in settings.templates)
    yield f"These scans show whole tubes, read by {settings.probe.sensors} sensors."
    yield f"Landmarks learnt: {kinds}."
    for layout in settings.layouts[:NAMED]:
        places = ", ".join(f"{mm:.0f}" for mm in layout.landmarks_mm) or "none"
        yield f"Without a recipe's [tube], expects {layout.length_mm:.0f} mm, with landmarks at: {places}."
    yield f"Found {len(tally.known)} of {len(tally.known) + len(tally.missed)} labelled signals."
    if isinstance(sizing, str):
        yield f"WARNING: the model does not size, so every flaw goes to review: {sizing}."
    else:
        yield from _on_sizing(sizing)
        yield from _on_faint(sizing, settings.probe.unit_mm)
    if tally.missed:
        yield f"WARNING: {len(tally.missed)} labelled flaws show no signal: {named(tally.missed)}"
    if harmless.cleared:
        yield f"Signals learnt as harmless: {len(harmless.cleared)}, in {named(harmless.cleared)}"
    if harmless.left:
        yield (
            f"Signals with no label: {len(harmless.left)}, in {named(harmless.left)}. They look like flaws, "
            "or no other tube shows their like, so they are not learnt as harmless."
        )
    for sample, cause in list(tally.doubted.items())[:NAMED]:
        yield printable(f"A station would not pass {sample.image.name}: {cause}")
    if len(tally.doubted) > NAMED:
        yield f"Nor would it pass {len(tally.doubted) - NAMED} more."
