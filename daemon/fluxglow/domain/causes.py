"""The causes that any method may give."""

from fluxglow.domain.cause import CauseKind

UNUSABLE_IMAGE = CauseKind(
    "unusable_image",
    "image",
    "{problem}",
    "The file cannot be read, or is not the kind of image that the model needs. Take the image again.",
)
UNTRAINED_EXPOSURE = CauseKind(
    "untrained_exposure",
    "station",
    "it was taken at {taken}, but the model was trained at {meant}",
    "The image's EXIF shows a camera setting that the training images did not have, so a crack may look "
    "different. Put the setting back, or train on images taken this way.",
)
NOT_MEASURED = CauseKind(
    "not_measured",
    "image",
    "the image's {measure} could not be measured",
    "A check had too little to measure, or gave no number, so it has not been passed. Take the image again.",
)
MISSING_VIEW = CauseKind(
    "missing_view",
    "image",
    "no image was taken",
    "One of the views that the recipe asks for never arrived. Run the part again.",
)
INSPECTION_FAILED = CauseKind(
    "inspection_failed",
    "station",
    "the inspection failed, through an error in the software",
    "The software met an error that it did not expect. Keep the image and the log, and report it.",
)

# Why a part that is run again cannot pass.
_RUN_AGAIN = "An inspector must decide. If ids name nests and not parts, set `station.reuse_part_ids`."
FAILED_BEFORE = CauseKind(
    "failed_before",
    "part",
    "this part failed before, in result {result}",
    f"This part has failed, and nobody has accepted it since. {_RUN_AGAIN}",
)
REJECTED_BEFORE = CauseKind(
    "rejected_before",
    "part",
    "{inspector} rejected this part before, in result {result}",
    f"An inspector has rejected this part, and nobody has accepted it since. {_RUN_AGAIN}",
)
UNDECIDED_BEFORE = CauseKind(
    "undecided_before",
    "part",
    "result {result} of this part showed something that no inspector has decided",
    "An earlier run showed a doubtful indication, had a cause that blames the part, or had a mark that an "
    f"inspector wiped or drew. {_RUN_AGAIN}",
)
FOUND_ELSEWHERE = CauseKind(
    "found_elsewhere",
    "part",
    "{station} {did} {other} in its result {there}: {why}",
    "Another station on the broker failed or rejected the part, or saw something on it. Open that result in "
    "that station's console. Only an inspector of this station can release the part here.",
)
PICTURE_ELSEWHERE = CauseKind(
    "picture_elsewhere",
    "identity",
    "its very picture was also given as {other}",
    "Held: two stations were given one picture, and neither knew at the time. Take the image again.",
)
# These repeat what an earlier run showed, and add nothing to it.
OF_THE_PAST = frozenset(
    kind.code for kind in (FAILED_BEFORE, REJECTED_BEFORE, UNDECIDED_BEFORE, FOUND_ELSEWHERE)
)
NEAR_SPELLING = CauseKind(
    "near_spelling",
    "identity",
    "it may be {other}, against which result {result} stands",
    "A part that failed or is undecided has nearly this id, or has it in another folder or with no recipe. "
    "An inspector must say whether they are one. Give parts that share their ids a recipe each.",
)
# These bring another record's finding to a part. No clearance lifts one, but only an inspector's acceptance.
RECALLS = (FOUND_ELSEWHERE.code, NEAR_SPELLING.code)

WIPE_TESTED = CauseKind(
    "wipe_tested",
    "part",
    "of the wiped marks, {back} came back, {away} stayed away and {unknown} cannot be told",
    "An inspector must decide. Wiping can empty a shallow crack, so a mark that stays away is weak evidence.",
)
WIPED_TOO_LATELY = CauseKind(
    "wipe_too_soon",
    "image",
    "it was run {minutes:g} minutes after the wipe, and must redevelop for {needed:g}",
    "A crack may not have bled back yet, so this run cannot be accepted. Wait, and run the part again.",
)

# Why a part has its disposition.
PASSED = CauseKind(
    "passed", "part", "it passed in result {result}", "Accepted: the part's latest result is a pass."
)
FAILED = CauseKind(
    "failed", "part", "it failed in result {result}", "Rejected: the part's latest result is a fail."
)
AWAITS_INSPECTOR = CauseKind(
    "awaits_inspector",
    "part",
    "result {result} waits for an inspector",
    "Held: the part's latest result is `review`. Decide it in the console, or run the part again.",
)
ACCEPTED = CauseKind(
    "accepted",
    "part",
    "{inspector} accepted result {result}",
    "Accepted: an inspector's decision stands over the verdict.",
)
REJECTED = CauseKind(
    "rejected",
    "part",
    "{inspector} rejected result {result}",
    "Rejected: an inspector's decision stands over the verdict.",
)
PULL_AGAIN = CauseKind(
    "pull_again",
    "image",
    "{inspector} asked for another pull in place of result {result}",
    "Held: pull the tube again. Whatever this pull showed stands until an inspector accepts the tube.",
)
FOUND_RESTRICTED = CauseKind(
    "found_restricted",
    "part",
    "{inspector} reported the tube as restricted in result {result}",
    "Held: the probe cannot pass, so the tube has not been seen whole. The report lists it for the owner.",
)
WIPED = CauseKind(
    "wiped",
    "part",
    "{inspector} wiped marks of result {result}, and the part is to be run again",
    "Held: let the part redevelop for the recipe's time, and run it again under the same id.",
)
SUSPECT = CauseKind(
    "suspect",
    "station",
    "the system check that followed result {result} was not good",
    "Held: the station may have been blind when it inspected the part. Run the part again after a good "
    "check, or have a named person clear it.",
)
CLEARED = CauseKind(
    "cleared",
    "station",
    "{operator} cleared result {result}, which was suspect",
    "Accepted: the part was suspect, and a named person has answered for it.",
)

NO_MODEL_YET = CauseKind(
    "no_model",
    "station",
    "there is no model for this part yet",
    "The picture is kept for training, and an inspector must decide the part. If the part number has a "
    "model, the part was not given its recipe.",
)
NOT_QUALIFIED = CauseKind(
    "not_qualified",
    "station",
    "no qualification is in force for this model and recipe",
    "The station works assisted: an inspector decides every part that would pass. To end that, run "
    "`fluxglow qualify`, put what it writes beside the model, and send `reload`.",
)
SYSTEM_CHECK_PANEL = CauseKind(
    "system_check_panel",
    "station",
    "this is the system check's panel",
    "The known-defect panel never passes, has no disposition, and is not counted as production.",
)
BLIND_LOOK = CauseKind(
    "blind_look",
    "station",
    "an inspector is to search it unaided",
    "The recipe has `[audit]`. The part is either a pass that was drawn by chance, or one that the machine "
    "doubts, and the console does not say which. Running it again changes nothing.",
)
