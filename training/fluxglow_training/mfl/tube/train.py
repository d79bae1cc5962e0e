"""Training a model for whole tubes."""

from threadpoolctl import threadpool_limits

from fluxglow.domain.errors import DataError
from fluxglow.methods.mfl.tube.calibration import read_tube
from fluxglow.methods.mfl.tube.reference import reference_values
from fluxglow.methods.mfl.tube.separation import patterns_of, separate
from fluxglow.methods.mfl.tube.settings import VARIANT, Probe, TubeSettings
from fluxglow.runtime.progress import track
from fluxglow_training.datasets.samples import MflDataset
from fluxglow_training.export import Trained
from fluxglow_training.mfl.tube import report
from fluxglow_training.mfl.tube.construction import (
    learn_layouts,
    learn_local_background,
    learn_ring_background,
)
from fluxglow_training.mfl.tube.harmless import learn_harmless
from fluxglow_training.mfl.tube.known import Tally
from fluxglow_training.mfl.tube.physics import THOROUGH, Effort, TrainedSizing, learn_sizing
from fluxglow_training.mfl.tube.probe import learn_probe, scans, some
from fluxglow_training.mfl.tube.templates import learn_templates

MOST_SCANS = 40  # that are held in memory, to learn the landmarks and the background from
# The usual range of each measure. It is narrower than what passes, so that the drift alarm comes first.
BASELINE = {"gain": (0.7, 1.4), "magnet": (0.8, 1.2), "speed": (0.75, 1.3), "review_rate": (0.0, 0.4)}


def _sound_tube(dataset: MflDataset, probe: Probe) -> TubeSettings:
    """The settings of a model that finds flaws, and does not size them."""
    chosen = some(sorted(dataset.samples, key=lambda sample: len(sample.flaws)), MOST_SCANS)
    held = [(sample, scan) for sample, scan in scans(chosen, probe) if scan.start and scan.finish]
    background = learn_local_background(held, probe)
    templates = learn_templates(held, probe, background)
    patterns = patterns_of(templates)
    separated = [(sample, separate(scan, probe, patterns, background)) for sample, scan in held]
    return TubeSettings(
        probe=probe,
        templates=templates,
        background=background.model_copy(update={"ring": learn_ring_background(separated, probe)}),
        layouts=learn_layouts([seen for _, seen in separated], probe),
        domains={},
        physics=None,
        sizer_kind=2,
        reference=reference_values(),
        wall_mm=dataset.wall_mm,
    )


def fit_tubes(
    dataset: MflDataset, seed: int, effort: Effort = THOROUGH
) -> tuple[Trained, TrainedSizing | str]:
    """The model, and the stages of its sizers or why it has none."""
    if dataset.wall_mm is None and any(flaw.depth_mm for sample in dataset.samples for flaw in sample.flaws):
        raise DataError(
            "these scans show whole tubes, which are sized against the wall; give wall_mm in dataset.toml"
        )
    probe, tally = learn_probe(dataset), Tally()
    with threadpool_limits(1):  # the matrices are small: more threads are slower, and change the last digits
        settings = _sound_tube(dataset, probe)
        patterns = patterns_of(settings.templates)
        for sample, scan in track(scans(dataset.samples, probe), "Measuring signals", len(dataset.samples)):
            tally.add(sample, read_tube(scan, settings, patterns), settings.background)
        harmless = learn_harmless(tally)
        settings = settings.model_copy(update={"harmless": harmless.examples})
        sizing = learn_sizing(tally.known, settings, effort, seed)
    if isinstance(sizing, TrainedSizing):
        settings = settings.model_copy(update={"domains": sizing.domains, "physics": sizing.physics})
    trained = Trained(
        VARIANT,
        settings,
        sizing.graphs if isinstance(sizing, TrainedSizing) else {},
        BASELINE,
        report.validation(tally, harmless, sizing),
        list(report.summary(settings, tally, harmless, sizing)),
    )
    return trained, sizing


def train_tubes(dataset: MflDataset, seed: int, effort: Effort = THOROUGH) -> Trained:
    return fit_tubes(dataset, seed, effort)[0]
