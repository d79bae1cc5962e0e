"""The causes that a recipe gives."""

from fluxglow.domain.cause import CauseKind

INDICATION = CauseKind(
    "indication",
    "{rule}",
    "An indication is rejectable, or cannot be cleared. Its own `rule` says which limit or doubt applies.",
)
MORE_INDICATIONS = CauseKind(
    "more_indications",
    "and {count} more",
    "Only the eight gravest indications get a reason each. The result lists them all.",
)
RECIPE_MISFIT = CauseKind(
    "recipe_misfit",
    "{problem}",
    "The recipe cannot be applied with this model, or to this image. Correct the recipe, or train again.",
)
