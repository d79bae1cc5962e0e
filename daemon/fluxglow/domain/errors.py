"""Errors that a user can act on. The message names the cause and, where there is one, the remedy."""

from fluxglow.domain.cause import Cause
from fluxglow.domain.causes import UNUSABLE_IMAGE


class FluxglowError(Exception):
    """Bad input or a bad surrounding, not a bug: commands print it without a traceback and exit 2."""


class UnusableImageError(FluxglowError):
    """The image cannot be read, or cannot be trusted to show a crack. The verdict is `review`."""

    def __init__(self, cause: Cause | str) -> None:
        self.cause = UNUSABLE_IMAGE(problem=cause) if isinstance(cause, str) else cause
        super().__init__(self.cause.text)


class ModelError(FluxglowError):
    """The model file is damaged, too new, or made with features that this version computes differently."""


class SettingsError(FluxglowError):
    """A configuration, recipe or `dataset.toml` is wrong."""


class DataError(FluxglowError):
    """A table or data set is malformed, or holds too little for what was asked."""


class RefusedError(FluxglowError):
    """The station will not do what was asked, and has changed nothing."""


class UnknownRecipeError(RefusedError):
    """A part names a recipe that the station does not have."""


class BadViewError(RefusedError):
    """The part's recipe has no such view."""


class RepeatedError(RefusedError):
    """This shot has been accepted before, and is not taken again."""

    def __init__(self, result_id: str, *, in_doubt: bool) -> None:
        super().__init__("this shot has been taken already")
        self.result_id, self.in_doubt = result_id, in_doubt
