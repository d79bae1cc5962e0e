"""Which qualification is in force for a model and a recipe, or why there is none."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from fluxglow.acceptance.recipe import Recipe
from fluxglow.artifacts.qualification import (
    GOLDEN,
    SUFFIX,
    TRIALS,
    GoldenImage,
    Qualification,
    QualificationError,
    in_force,
    is_named_after,
    read_qualifications,
    records_of,
)
from fluxglow.domain.errors import RefusedError, UnusableImageError
from fluxglow.domain.software import SOFTWARE
from fluxglow.imaging.decode import read_image_bytes
from fluxglow.inspection.golden import difference, software_digest
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.records.archive import QUALIFICATIONS, keep_qualification
from fluxglow.records.database import Database
from fluxglow.records.evidence import image_path, verified_bytes
from fluxglow.records.facts import fact, set_fact
from fluxglow.records.search import qualified_results
from fluxglow.runtime.files import write_atomic
from fluxglow.station.config import StationConfig

HOW_TO_QUALIFY = (
    "qualify it on the console's Part numbers page, or run `fluxglow qualify`, put what it writes beside the "
    "model, and send `reload`"
)
OWN_IMAGES = 3  # with indications, and as many without, where the station's results serve as golden images
Sample = tuple[GoldenImage, bytes, Recipe | None]


class Qualifications:
    """As the files stand when it is made. With no database, or one that is only read, nothing is kept."""

    def __init__(self, config: StationConfig, db: Database | None, own_models: Iterable[Path]) -> None:
        """`own_models` are the files that recipes name."""
        self._config, self._db = config, db
        self._archive = config.state_dir / QUALIFICATIONS
        beside = [each.parent for each in (config.model, config.recipe, *own_models) if each]
        folders = (*beside, config.models_dir, config.recipes_dir)
        self._folders = sorted({each.resolve() for each in folders if each})
        self.damage: dict[Path, QualificationError] = {}
        read = partial(read_qualifications, on_damage=self.damage.__setitem__)
        self._given = [record for folder in self._folders for record in read(folder)]
        # A success counts only while its file is there. A failure counts once the station has seen it.
        tried = [self._archive, *(config.recipes_dir.glob(f"*/{TRIALS}") if config.recipes_dir else ())]
        others = [record for folder in tried for record in read(folder)]
        self._all = self._given + [record for record in others if not record.qualified]
        self._seen = list({record.reference.id: record for record in self._given + others}.values())
        # A damaged file whose record is known from a whole copy hides nothing, and counts as deleted.
        self._originals = {
            path: next((record for record in self._seen if is_named_after(path, record)), None)
            for path in self.damage
        }
        self._unknown = [self.damage[path] for path, record in self._originals.items() if not record]

    def require_known(self) -> None:
        """Raises if a file is damaged, and nothing tells whose record it was."""
        if self._unknown:
            raise self._unknown[0]

    def keep(self) -> None:
        for record in self._seen:
            keep_qualification(self._config.state_dir, record)
        for record in self._given:
            for golden in record.golden_images:
                if not (kept := self._archive / GOLDEN / golden.name).exists() and (
                    data := self._read(golden)
                ):
                    write_atomic(kept, data)

    def _recorded(self, model: str, recipe: Recipe) -> Qualification | str:
        if self._unknown:  # it may be a failed trial's, of any model and recipe
            return f"a record cannot be read, so mend or remove it, and send `reload`: {self._unknown[0]}"
        counted = [r for r in self._all if self._config.accept_simulated or not (r.simulated and r.qualified)]
        if record := in_force(counted, model, recipe.reference.sha256):
            return record
        if exact := records_of(self._all, model, recipe.reference.sha256):
            if all(each.qualified for each in exact):
                return "its record is from simulated data, so qualify it on real parts"
            return "it fell short in its latest trial; qualify it again, with that trial's record in --out"
        for path, original in self._originals.items():
            if original and records_of([original], model, recipe.reference.sha256):
                kept = self._archive / f"{original.reference.id}{SUFFIX}"
                return (
                    f"its record is damaged, so copy {kept} over it, and send `reload`: {self.damage[path]}"
                )
        if any((r.model.sha256, r.recipe.part_number) == (model, recipe.part_number) for r in self._all):
            return "the recipe has changed since it was qualified, so run `fluxglow qualify` again"
        return HOW_TO_QUALIFY

    def require(self, model: str, recipe: Recipe) -> None:
        """Raises if the configuration says that a model must have a record, and it has none."""
        if self._config.require_qualification and isinstance(why := self._recorded(model, recipe), str):
            raise RefusedError(
                f"model {model[:12]} has no qualification in force with recipe {recipe.part_number}; {why}"
            )

    def standing(
        self, model: str, recipe: Recipe, load: Callable[[str], InspectionPipeline]
    ) -> Qualification | str:
        """The record in force, or what to do for want of one. The model is loaded only to be tried."""
        record, db = self._recorded(model, recipe), self._db
        if isinstance(record, str):
            return record
        name = f"golden {record.reference.id}"
        if not db or fact(db, name) != software_digest():
            if lapse := self._lapse(record, load(model), recipe):
                return f"it was qualified on fluxglow {record.software}, and {lapse}; qualify it again"
            if db and db.is_writable:
                set_fact(db, name, software_digest())
        return record

    def _lapse(self, record: Qualification, pipeline: InspectionPipeline, recipe: Recipe) -> str | None:
        """An upgrade keeps a qualification only if golden images still give the same findings."""
        given = [(golden, data, recipe) for golden in record.golden_images if (data := self._read(golden))]
        complete = given and len(given) == len(record.golden)
        samples = given if complete else [*given, *self._own_samples(record, recipe)]
        for golden, data, under in samples:
            now = pipeline.inspect(data, golden.name, under, golden.view)
            if change := difference(golden.indications, golden.passed, now):
                return f"in golden image {golden.name[:12]} {change}"
        if record.software == SOFTWARE or complete or any(golden.indications for golden, *_ in samples):
            return None
        return "no golden image with a flaw shows that this version finds the same"

    def _read(self, golden: GoldenImage) -> bytes | None:
        for folder in (*self._folders, self._archive):
            with suppress(UnusableImageError):
                data = read_image_bytes(folder / GOLDEN / golden.name)
                if hashlib.sha256(data).hexdigest() == golden.sha256:
                    return data
        return None

    def _own_samples(self, record: Qualification, recipe: Recipe) -> Iterator[Sample]:
        """What the station recorded while the qualification was in force, the panel's runs among it."""
        db = self._db
        if db is None:
            return
        for result in qualified_results(db, record.reference.id, record.model.sha256, OWN_IMAGES):
            for image in result.images:
                with suppress(UnusableImageError):
                    path = image_path(db, result, image)
                    golden = GoldenImage(
                        sha256=image.sha256 or "",
                        suffix=path.suffix,
                        view=image.view,
                        indications=[found for found in result.indications if found.view == image.view],
                        passed=not any(cause.view == image.view for cause in result.causes),
                    )
                    yield golden, verified_bytes(path, image), recipe if result.recipe else None
