"""The causes that a station gives."""

from fluxglow.domain.cause import CauseKind

REPEATED_PICTURE = CauseKind(
    "repeated_picture",
    "identity",
    "this very picture was given before, as view {first_view} of {part}",
    "A sensor's noise never repeats, so this is an old picture, not one of the part as it is now. Look for a "
    "frozen camera or a file that was sent twice, and take the image again.",
)
IMAGE_LOST = CauseKind(
    "image_lost",
    "station",
    "the station stopped before the image was stored",
    "The part may have moved on since, so no second image was taken. Run the part again.",
)
CRASHES_THE_STATION = CauseKind(
    "crashes_the_station",
    "station",
    "the station crashed again and again with this image in hand",
    "The image is kept, but no longer opened. Run the part again, and report it with the image and the log.",
)
RECIPE_GAINED_VIEWS = CauseKind(
    "recipe_gained_views",
    "station",
    "the recipe went from {before} views to {now} while this part was in hand",
    "The part was judged by the recipe that it began with, which does not see all of it. Run it again.",
)
SHORTER_THAN_USUAL = CauseKind(
    "shorter_than_usual",
    "image",
    "the scan has {samples} samples, and this station's usually have {usual}",
    "The scan may have stopped before a flaw. Scan the tube again. Give tubes of another length a recipe of "
    "their own, or describe them under `[tube]`.",
)
LOOKS_LIKE = CauseKind(
    "looks_like",
    "identity",
    "the part looks like {part_number}, and not like {wanted}",
    "Its outline fits another recipe's better than that of the recipe it came with. Check its part number, "
    "and run it again under the right recipe.",
)
RECIPE_BROKEN = CauseKind(
    "recipe_broken",
    "station",
    "its recipe or model cannot be used: {problem}",
    "Only this part number is held. Mend the file, send `reload`, and run the part again.",
)
ID_OFF_PATTERN = CauseKind(
    "id_off_pattern",
    "identity",
    "its id does not have the form {pattern}",
    "The recipe's `id_pattern` does not allow this id, so it may be misread or mistyped. Run the part again "
    "under its true id.",
)

_RUN_PANEL = "Nothing passes until the known-defect panel has been run, and is good."
NO_SYSTEM_CHECK = CauseKind("no_system_check", "station", "no system check has been made", _RUN_PANEL)
SYSTEM_CHECK_FAILED = CauseKind(
    "system_check_failed",
    "station",
    "the system check failed: {faults}",
    f"Find and mend the cause. {_RUN_PANEL}",
)
SYSTEM_CHECK_OF_ANOTHER_MODEL = CauseKind(
    "system_check_of_another_model", "station", "no system check has been made with this model", _RUN_PANEL
)
SYSTEM_CHECK_OVERDUE = CauseKind(
    "system_check_overdue",
    "station",
    "the system check is overdue; one is needed every {hours:g} hours",
    _RUN_PANEL,
)
SYSTEM_CHECK_AGE_UNKNOWN = CauseKind(
    "system_check_age_unknown",
    "station",
    "the system check is due, since the computer has been restarted or its clock set back",
    f"The age of the last check cannot be known. {_RUN_PANEL}",
)
RECORDS_RESTORED = CauseKind(
    "records_restored",
    "station",
    "the system check is due, since the records have been restored, copied or upgraded",
    f"They may lack a check that failed. {_RUN_PANEL}",
)
BEGUN_BEFORE_CHECK = CauseKind(
    "begun_before_check",
    "station",
    "it was begun before the system check in force",
    "One of its images was taken before the panel was run. Run the part again.",
)
