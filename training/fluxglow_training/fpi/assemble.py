"""From a forest and its held-out scores to a model that can be deployed."""

from fluxglow.methods.fpi.examiner import WATCHED
from fluxglow.methods.fpi.probe import take_probe
from fluxglow.methods.fpi.settings import FpiSettings
from fluxglow_training.export import Trained
from fluxglow_training.fpi.envelope import learn_views
from fluxglow_training.fpi.forecast import forecast, summarise
from fluxglow_training.fpi.forests import Forest
from fluxglow_training.fpi.table import RegionTable
from fluxglow_training.fpi.thresholds import OperatingPoint, choose_limits

DRIFT_MARGIN = 0.1  # on the share of parts that are expected to be held up
NAMED_STRAYS = 5


def _baseline(table: RegionTable, held_up: float) -> dict[str, tuple[float, float]]:
    columns = {name: [frame.measures[name] for frame in table.frames] for name in WATCHED}
    columns["candidates"] = [frame.candidates for frame in table.frames]
    usual = {name: (float(min(values)), float(max(values))) for name, values in columns.items()}
    return usual | {"review_rate": (0.0, min(1.0, held_up + DRIFT_MARGIN))}


def _shapes(table: RegionTable) -> list[str]:
    """What was learnt of the part."""
    lines = []
    for index, view in enumerate(table.viewpoints):
        name = f"View {view.number}: " if view.number else ""
        if view.template:
            low, high = view.template.shape.degrees
            images = sum(frame.viewpoint == index for frame in table.frames)
            turns = "at any angle" if high - low >= 360 else f"turned by {low:.0f} to {high:.0f} degrees"
            lines.append(
                f"{name}Learnt a part with {len(view.template.holes)} holes from {images} images"
                f"{' and its mask' * view.masked}. "
                f"It must be whole, in the frame, and {turns}."
            )
        elif view.masked:
            lines.append(f"{name}The part mask fills the frame, so there is no outline to check.")
        else:
            lines.append(
                f"{name}No outline repeats in these images, so the part's shape will not be checked."
            )
    strays = [
        f"  {frame.sample.image.name}: {frame.identity_fault.text}"
        for frame in table.frames
        if frame.identity_fault
    ]
    return (
        lines
        + [f"{len(strays)} images would be held up for their shape:"] * bool(strays)
        + strays[:NAMED_STRAYS]
    )


def assemble(
    variant: str,
    table: RegionTable,
    forest: Forest,
    point: OperatingPoint | None = None,
    panel_cracks: int = 0,
) -> Trained:
    """The forest's held-out scores set the thresholds, so their trees must never have seen the specimen."""
    limits = choose_limits(table, forest.held_out, point or OperatingPoint(), forest.relief)
    settings = FpiSettings(
        search=table.search,
        network=forest.network,
        probe=take_probe(table.search, forest.network),
        thresholds=limits.thresholds,
        views=learn_views(table, limits.widening),
        flaws=table.flaws,
    )
    figures = forecast(table, forest.held_out, limits) | {"panel_cracks": panel_cracks}
    baseline = _baseline(table, figures["good_parts_held_up_bound"])
    summary = _shapes(table) + summarise(figures, limits.thresholds, averaged=forest.relief > 1)
    return Trained(variant, settings, forest.graphs, baseline, figures, summary)
