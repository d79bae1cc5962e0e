"""The causes that any method may give."""

from fluxglow.domain.cause import CauseKind

UNUSABLE_IMAGE = CauseKind(
    "unusable_image",
    "{problem}",
    "The file cannot be read, or is not the kind of image that the model needs. Take the image again.",
)
MISSING_VIEW = CauseKind(
    "missing_view",
    "no image was taken",
    "One of the views that the recipe asks for never arrived. Run the part again.",
)
INSPECTION_FAILED = CauseKind(
    "inspection_failed",
    "the inspection failed: {error}",
    "The software met an error that it did not expect. Keep the image and the log, and report it.",
)
