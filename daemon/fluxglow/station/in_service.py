"""What serves each part number. It is one immutable value, which a change replaces whole."""

from collections.abc import Mapping
from dataclasses import dataclass

from fluxglow.acceptance.recipe import Recipe
from fluxglow.domain.errors import UnknownRecipeError
from fluxglow.domain.health import RecipeStatus
from fluxglow.domain.identity import part_key
from fluxglow.domain.result import NO_MODEL, Method, QualificationRef


@dataclass(frozen=True)
class Service:
    """For the parts of one part number, or for those with no recipe."""

    recipe: Recipe | None
    model: str = NO_MODEL
    simulated: bool = False
    shadow: str | None = None
    qualification: QualificationRef | None = None
    fault: str | None = None  # what is wrong with its files; its parts are held meanwhile

    @property
    def status(self) -> RecipeStatus:
        revision = self.recipe.revision if self.recipe else ""
        return RecipeStatus(
            revision=revision,
            model=self.model,
            shadow=self.shadow,
            qualification=self.qualification,
            fault=self.fault,
        )


@dataclass(frozen=True)
class Setup:
    method: Method
    plain: Service  # with no recipe
    services: Mapping[str, Service]  # by part number, as `part_key` folds it
    default: str | None = None
    assisted: str | None = None  # for people: which parts wait for an inspector, and how to qualify

    @property
    def recipes(self) -> list[Recipe]:
        return [each.recipe for each in self.services.values() if each.recipe]

    @property
    def lead(self) -> Service:
        """To stand for all: that of the parts which name no recipe, or else the first with a model."""
        usual = self.services[self.default] if self.default else self.plain
        return next((each for each in (usual, *self.services.values()) if each.model), usual)

    def find(self, wanted: str | int) -> Recipe | None:
        """Text is a part number. An integer is a recipe's `number`, and never taken for a part number."""
        if isinstance(wanted, str):
            return self.services.get(part_key(wanted), self.plain).recipe
        return next((each for each in self.recipes if each.number == wanted), None)

    def recipe(self, wanted: str | int | None) -> Recipe | None:
        if not wanted:
            return self.services[self.default].recipe if self.default else None
        if recipe := self.find(wanted):
            return recipe
        raise UnknownRecipeError(
            f"there is no recipe {wanted}; put it in station.recipes_dir and send `reload`"
        )

    def service(self, recipe: Recipe | None) -> Service:
        """`recipe` may be an earlier revision, which a part began with before a restart."""
        if recipe is None:
            return self.plain
        now = self.services.get(part_key(recipe.part_number), Service(None) if recipe.model else self.plain)
        if now.recipe and now.recipe.source == recipe.source:
            return now
        return Service(recipe, now.model, now.simulated, fault=now.fault)
