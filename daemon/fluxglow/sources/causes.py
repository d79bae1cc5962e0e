"""The causes that a source gives."""

from fluxglow.domain.cause import CauseKind

NO_IMAGE = CauseKind(
    "no_image",
    "station",
    "no image: {problem}",
    "The camera failed, or the part left before it could fire. Mend what is named, and run the part again.",
)
NEXT_SHOT_TOO_SOON = CauseKind(
    "next_shot_too_soon",
    "identity",
    "the next shot was asked for before this one was exposed",
    "Only one part stands before the camera, so this one may have moved on. Wait for each shot to be done.",
)
WRONG_EXPOSURE = CauseKind(
    "wrong_exposure",
    "station",
    "the frame was taken at {taken}, not the {meant} that was set",
    "The camera accepted a setting, but the frame was taken with another. Set it on the camera by hand.",
)
UNREADABLE_FILE = CauseKind(
    "unreadable_file",
    "image",
    "{problem}",
    "The file is a link, is too large or cannot be read. It is kept in the inbox, under `.fluxglow-unread`.",
)
