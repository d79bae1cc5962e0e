"""What `train` tells its user about the scans and labels that it was given."""

from collections.abc import Iterator, Sequence

import numpy as np

from fluxglow.domain.text import printable
from fluxglow.methods.mfl.settings import DIMENSIONS
from fluxglow_training.datasets.samples import MflSample
from fluxglow_training.mfl.table import FeatureTable, LabelledFlaw, groups, why_unsized
from fluxglow_training.mfl.usable import UNBOUNDED

NAMED = 5  # scans in one line
FEW = 30  # different flaws, under which cross-validation says little


def named(samples: Sequence[MflSample]) -> str:
    names = list(dict.fromkeys(printable(sample.image.name) for sample in samples))
    return ", ".join(names[:NAMED]) + (" and more" if names[NAMED:] else "")


def check_label(flaw: LabelledFlaw, dimension: str, estimate: float) -> str:
    where = f" at column {flaw.label.x_px:.0f}" if len(flaw.sample.flaws) > 1 else ""
    return (
        f"Check the label of {named([flaw.sample])}{where}: its {dimension} is {flaw.size(dimension):g} mm, "
        f"but its signal says {estimate:.3g}."
    )


def _on_labels(table: FeatureTable) -> Iterator[str]:
    for name in DIMENSIONS:
        if why := why_unsized(table.flaws, name):
            yield f"The model gives no {name}: {why}."
    if (different := len(set(groups(table.flaws)))) < FEW and len(set(table.specimens)) < different:
        yield f"WARNING: these figures rest on only {different} different flaws. Evaluate on others."
    pitch, longest = table.dataset.mm_per_sensor, np.nan_to_num(table.targets["length"]).max()
    if pitch and longest > pitch * table.usable.sensors:
        yield (
            f"WARNING: a flaw is {longest:g} mm long, but the sensors span only "
            f"{pitch * table.usable.sensors:g} mm. Set mm_per_sensor in dataset.toml."
        )


def warnings(table: FeatureTable) -> Iterator[str]:
    remarks = table.remarks
    yield from _on_labels(table)
    for sample, cause in list(remarks.left_out.items())[:NAMED]:
        yield printable(f"Left out {sample.image.name}: {cause}")
    if len(remarks.left_out) > NAMED:
        yield f"Left out {len(remarks.left_out) - NAMED} more scans that a station would send to review."
    if remarks.missed:
        missed = remarks.missed
        yield f"WARNING: {len(missed)} labelled flaws show no signal and pass: {named(missed)}"
    yield from remarks.warnings
    if table.detection.harmless:
        yield (
            f"Learnt {len(table.detection.harmless)} examples of harmless signals from sound wall. "
            "Signals like them now pass; they do not raise the threshold."
        )
    if remarks.held_up:
        yield (
            f"{len(remarks.held_up)} scans labelled sound show a signal: {named(remarks.held_up)}. It is not "
            "learnt as harmless if it is like a flaw's, or if no other specimen shows its like."
        )
    if not any(sample.sound for sample in table.dataset.samples):
        yield "No scan shows sound wall: the threshold rests on the noise alone. Evaluate on some."
    if table.usable.ranges["repeats"][1] == UNBOUNDED:
        yield "WARNING: the readings are too coarse to show noise, so a dead sensor may go unseen."
    if table.usable.ranges["railed"][1]:
        yield "WARNING: many scans reach the end of their range. Stretched or clipped ones lose depth."
