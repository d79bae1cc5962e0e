"""The causes that a recipe gives."""

from fluxglow.domain.cause import CauseKind

REJECTABLE_INDICATION = CauseKind(
    "rejectable_indication",
    "part",
    "{rule}",
    "An indication is over a limit of the recipe, or the part has a crack and no recipe.",
)
DOUBTFUL_INDICATION = CauseKind(
    "doubtful_indication",
    "part",
    "{rule}",
    "The model is unsure of an indication or of its size, or the size may be on either side of a limit. "
    "An inspector must decide.",
)
POSSIBLE_PORE = CauseKind(
    "possible_pore",
    "part",
    "{rule}",
    "A mark that is not a crack would break a limit if it were a pore, and the model cannot tell a pore from "
    "a droplet. Wipe it, and see whether it bleeds back.",
)
MORE_INDICATIONS = CauseKind(
    "more_indications",
    "part",
    "and {count} more",
    "Only the eight gravest indications get a reason each. The result lists the others too.",
)
# An inspector who has judged every indication has answered these. Other causes concern the whole image.
ON_INDICATIONS = frozenset(
    kind.code for kind in (REJECTABLE_INDICATION, DOUBTFUL_INDICATION, POSSIBLE_PORE, MORE_INDICATIONS)
)

NO_SUCH_VIEW = CauseKind(
    "no_such_view",
    "identity",
    "the recipe has no view {view}",
    "The image was given as a view that the recipe does not have. Check the recipe's `views`.",
)
NO_SCALE = CauseKind(
    "no_scale",
    "station",
    "the recipe's limits are in mm, but there is no scale; train the model with mm_per_px",
    "Limits in mm cannot be applied without a scale. Put `mm_per_px` in `dataset.toml`, and train again.",
)
SCALE_UNCONFIRMED = CauseKind(
    "scale_unconfirmed",
    "station",
    "the model has one scale for the recipe's {views} views, so sizes may be wrong; train it with a scale "
    "for each view, or write one_scale = true in the recipe if they are all at one distance",
    "From farther away a crack reads too short, so a view in which something has to be sized cannot pass.",
)
ZONE_OUTSIDE_IMAGE = CauseKind(
    "zone_outside_image",
    "station",
    "zone {zone} lies outside this {width}x{height} image",
    "A zone with limits was not photographed. It may have been drawn on a picture of another size.",
)
ZONES_CANNOT_FOLLOW = CauseKind(
    "zones_cannot_follow",
    "station",
    "the zones cannot follow the part from {picture}: {problem}",
    "The part was not found in the recipe's `drawn_on` picture. Use a good picture of that view from the "
    "station's camera, and a model that has learnt the part's outline.",
)
NOT_THE_DRAWN_PART = CauseKind(
    "not_the_drawn_part",
    "identity",
    "the part has another outline than the one in the recipe's picture, {picture}",
    "The model knows several part numbers, and this is not the recipe's. Check the part number.",
)
SURFACE_NOT_COVERED = CauseKind(
    "surface_not_covered",
    "station",
    "{percent:g}% of the surface is too dim or soft for {crack} to be found; {remedy}, or give the "
    "recipe a zone with box_px = {box_px} and either covered_by = N, where view N inspects that surface, "
    "or ignore = true",
    "Cracks that training drew there were missed more often than in good light. The recipe must name the "
    "view that inspects that surface, or the Level 3 must exclude it.",
)
COVER_TOO_SMALL = CauseKind(
    "cover_too_small",
    "station",
    "more surface is left to view {other} than that view inspects; light it better, or name another view",
    "The view that a zone's `covered_by` names is itself mostly too dim, excluded, or left to other views.",
)
LANDMARKS_UNKNOWN = CauseKind(
    "landmarks_unknown",
    "station",
    "the recipe describes a tube, but this model cannot recognise its landmarks",
    "Train the model on whole tubes, or take `landmarks_mm` out of the recipe.",
)
SHORTER_THAN_TUBE = CauseKind(
    "shorter_than_tube",
    "image",
    "the scan covers {scanned_mm:g} mm of a {length_mm:g} mm tube",
    "Part of the tube was not scanned, or the probe was pulled too fast. Scan it again.",
)
WALL_MISMATCH = CauseKind(
    "wall_mismatch",
    "station",
    "the recipe's tube has a wall of {wall_mm:g} mm, but the model was trained on {trained}",
    "Its depths would be wrong. Train on a reference tube of this size, with wall_mm in dataset.toml.",
)

# None of these blames the part, so a run with a good time settles it.
DEVELOPMENT_UNKNOWN = CauseKind(
    "development_unknown",
    "station",
    "nothing says when its developer was applied",
    "The recipe has `[process]`. Give `developed_at` with the part, and run it again.",
)
PROCESS_UNREADABLE = CauseKind(
    "process_unreadable",
    "station",
    "its process facts cannot be read: {problem}",
    "Mend what the PLC or the sidecar gives, and run the part again.",
)
CLOCKS_DISAGREE = CauseKind(
    "clocks_disagree",
    "station",
    "its developer is said to have been applied {minutes:g} minutes after its picture",
    "The station's clock is wrong, or the sender's clock or zone. Put that right, and run the part again.",
)
UNDERDEVELOPED = CauseKind(
    "underdeveloped",
    "image",
    "it had developed for {minutes:g} minutes, and needs {least:g}",
    "A tight crack may not show yet. Wait, and run the part again.",
)
OVERDEVELOPED = CauseKind(
    "overdeveloped",
    "image",
    "it had developed for {minutes:g} minutes, and may for {most:g}",
    "A crack's indication may have spread or faded. Clean the part, process it anew, and run it again.",
)
LOTS_DIFFER = CauseKind(
    "lots_differ",
    "identity",
    "it was given as of lot {one} and of lot {other}",
    "Its views may be of two parts. Run it again under one lot.",
)
OF_THE_PROCESS = frozenset(
    kind.code
    for kind in (DEVELOPMENT_UNKNOWN, PROCESS_UNREADABLE, CLOCKS_DISAGREE, UNDERDEVELOPED, OVERDEVELOPED)
)
