"""Kept apart, so that the station can name a camera's fault without loading libgphoto2."""

from fluxglow.domain.errors import FluxglowError


class CameraError(FluxglowError):
    """The camera did not do as asked. A part that was waiting for it gets `review`."""


class ClaimedError(CameraError):
    """Another program has the body open."""


class SetUpError(CameraError):
    """The body is well, but it or the station is set up wrongly. Cycling its power would not help."""
