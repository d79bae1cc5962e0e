"""Learning the signals that sound tubes give: a dent, a deposit, the step where a tube was expanded."""

from dataclasses import dataclass

from fluxglow.methods.mfl.harmless import field_of
from fluxglow.methods.mfl.settings import Harmless
from fluxglow.methods.mfl.tube.harmless import is_harmless
from fluxglow.methods.mfl.tube.sizing import GraphName
from fluxglow_training.datasets.samples import MflSample
from fluxglow_training.mfl.harmless import ALIKE, CONSIDERED, KEPT, correlation, example_of
from fluxglow_training.mfl.tube.known import Known, Stray, Tally
from fluxglow_training.mfl.tube.probe import some


@dataclass(frozen=True)
class Learnt:
    examples: dict[GraphName, list[Harmless]]
    # A scan for each signal that has no label: those that the examples clear, and the rest.
    cleared: list[MflSample]
    left: list[MflSample]


def _examples(strays: list[Stray], flaws: list[Known]) -> list[Harmless]:
    """Each needs its like in another tube and must clear no labelled flaw, so that one slip teaches none."""
    strays = some([stray for stray in strays if not stray.may_be_flaw], CONSIDERED)
    examples = [example_of(stray.excerpt.field, stray.excerpt.noise) for stray in strays]
    fields, kept = [field_of(example) for example in examples], list[int]()
    for at in sorted(range(len(strays)), key=lambda at: -abs(fields[at]).max()):
        specimen = strays[at].sample.specimen
        others = (
            field for field, other in zip(fields, strays, strict=True) if other.sample.specimen != specimen
        )
        if (
            len(kept) < KEPT
            and any(correlation(other, fields[at]) > ALIKE for other in others)
            and not is_harmless(strays[at].excerpt, [fields[each] for each in kept])
            and not any(is_harmless(flaw.excerpt, [fields[at]]) for flaw in flaws)
        ):
            kept.append(at)
    return [examples[at] for at in kept]


def learn_harmless(tally: Tally) -> Learnt:
    learnt = Learnt({}, [], [])
    graphs: tuple[GraphName, ...] = ("local", "ring")
    for graph in graphs:
        strays = [each for each in tally.unlabelled if each.ring == (graph == "ring")]
        if examples := _examples(strays, [each for each in tally.known if each.ring == (graph == "ring")]):
            learnt.examples[graph] = examples
        fields = [field_of(example) for example in examples]
        for stray in strays:
            (learnt.cleared if is_harmless(stray.excerpt, fields) else learnt.left).append(stray.sample)
    return learnt
