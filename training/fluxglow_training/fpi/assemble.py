"""From a forest and its held-out scores to a model that can be deployed."""

from fluxglow.methods.fpi.examiner import WATCHED
from fluxglow.methods.fpi.probe import take_probe
from fluxglow.methods.fpi.regions import Floats
from fluxglow.methods.fpi.settings import GRAPH, FpiSettings
from fluxglow_training.export import Exported, Trained
from fluxglow_training.fpi.envelope import learn_views
from fluxglow_training.fpi.forecast import forecast, summarise
from fluxglow_training.fpi.table import RegionTable
from fluxglow_training.fpi.thresholds import OperatingPoint, choose_thresholds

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
                f"{name}Learnt a part with {len(view.template.holes)} holes from {images} images. "
                f"It must be whole, in the frame, and {turns}."
            )
        else:
            lines.append(
                f"{name}No outline repeats in these images, so the part's shape will not be checked."
            )
    strays = [
        f"  {frame.sample.image.name}: {frame.stranger.text}" for frame in table.frames if frame.stranger
    ]
    return (
        lines
        + [f"{len(strays)} images would be held up for their shape:"] * bool(strays)
        + strays[:NAMED_STRAYS]
    )


def assemble(
    variant: str, table: RegionTable, forest: Exported, held_out: Floats, point: OperatingPoint | None = None
) -> Trained:
    """`forest` maps the table's features to a crack probability, in its last column.

    `held_out` scores each row and sets the thresholds, so its trees must never have seen that specimen.
    """
    thresholds, views = choose_thresholds(table, held_out, point or OperatingPoint()), learn_views(table)
    settings = FpiSettings(
        search=table.search,
        probe=take_probe(table.search),
        thresholds=thresholds,
        views=views,
        flaws=table.flaws,
    )
    figures = forecast(table, held_out, thresholds)
    baseline = _baseline(table, figures["good_parts_held_up_bound"])
    summary = _shapes(table) + summarise(figures, thresholds)
    return Trained(variant, settings, {GRAPH: forest}, baseline, figures, summary)
