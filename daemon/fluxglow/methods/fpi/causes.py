"""Why a penetrant frame cannot pass."""

from fluxglow.domain.cause import CauseKind

OTHER_SIZE = CauseKind(
    "other_image_size",
    "image",
    "the image is of another size: {width} x {height} pixels, where the model takes {wanted}",
    "The camera's settings or the crop have changed. Restore them, or train a model on images of this size.",
)
UNKNOWN_VIEW = CauseKind(
    "view_not_trained",
    "station",
    "the model was not trained on view {wanted}",
    "The data set's `view` column never names this view. Add images of it, and train again.",
)
FLOODED = CauseKind(
    "frame_flooded",
    "part",
    "the frame is flooded: {extent}; wash the part again",
    "So much glows that a crack could not be told from it. Wash the part, and process it again.",
)
TOO_MANY_MARKS = CauseKind(
    "too_many_marks",
    "part",
    "only the first {listed} of {count} {what} are listed",
    "There is more on the part than can be sized. Look at the part, and wash it again if it is dirty.",
)

_MEASURED = " ({measure} {value:.3g}, {side} {limit:.3g})"
FRAME_INCOMPLETE = CauseKind(
    "frame_incomplete",
    "image",
    "the frame {problem}" + _MEASURED,
    "Some of the image is blank. Check the camera and its cable, and take the image again.",
)
FRAME_LIGHTING = CauseKind(
    "frame_lighting",
    "image",
    "the frame {problem}" + _MEASURED,
    "The light differs from the training images' in level, evenness or colour. Check the lamp, the filter "
    "and the exposure, that nothing blocks the view, and that the part was processed.",
)
FRAME_FOCUS = CauseKind(
    "frame_focus",
    "image",
    "the frame {problem}" + _MEASURED,
    "The image is less sharp than the training images, so a fine crack could be lost. Check the focus, and "
    "that the part is at rest.",
)
FRAME_UNFAMILIAR = CauseKind(
    "frame_unfamiliar",
    "part",
    "the frame {problem}" + _MEASURED,
    "The surface is unlike any in training. If such frames are good, add some to the data set and retrain.",
)
NOT_MEASURED = CauseKind(
    "check_not_made",
    "image",
    "the check of {measure} could not be made, since the image gives it nothing to measure",
    "A check that cannot be made has not been passed. Look at the image, and take it again.",
)
PENETRANT_POOL = CauseKind(
    "penetrant_pool",
    "part",
    "the frame {problem}" + _MEASURED,
    "A bright area is too wide to judge. Wipe it, and see whether it bleeds back.",
)

NO_PART = CauseKind(
    "no_part",
    "identity",
    "no part can be seen: it is missing, or it is not lit",
    "Nothing stands out from the surround as the part did in training. Check the fixture, then the lamp.",
)
WRONG_PART = CauseKind(
    "wrong_part",
    "identity",
    "this is not the part that the model knows, or much of it is hidden: {percent}% of its shape differs",
    "Check the part number, and that the right face is towards the camera.",
)
OTHER_VIEW = CauseKind(
    "other_view",
    "identity",
    "the image shows the part as in view {shown}",
    "The part was not turned to this view, or the images came in another order. Run the part again.",
)
PART_TURNED = CauseKind(
    "part_turned",
    "image",
    "the part is turned by {degrees} degrees from its usual place",
    "The part lies at an angle that training never showed. Seat it in its fixture, and run it again.",
)
PART_OUT_OF_FRAME = CauseKind(
    "part_out_of_frame",
    "image",
    "the part is not wholly in the frame: {value:.0f} pixels of it lie beyond the edge",
    "Some of the part was not photographed. Seat it in its fixture, and run it again.",
)
PART_INCOMPLETE = CauseKind(
    "part_incomplete",
    "part",
    "a piece of the part is missing or hidden, {value:.0f} pixels across",
    "The part is broken or chipped, is another part, or something shades it. Look at the part.",
)
PART_OUTLINE = CauseKind(
    "part_outline",
    "part",
    "something {value:.0f} pixels across lies outside the part's outline",
    "It is another part, or a bent one, or something lies beside it. Look at the part and its fixture.",
)
PART_SCALE = CauseKind(
    "part_scale",
    "identity",
    "the part looks {value:.1%} larger or smaller than usual",
    "It is another part, or the camera or its zoom has moved, so sizes would be wrong. Check both.",
)
HOLES_MISSING = CauseKind(
    "holes_missing",
    "part",
    "holes are missing or blocked: {value:.0f} cannot be seen",
    "The part lacks holes that every training part had. Check the part number, and look at the holes.",
)
HOLE_DIFFERS = CauseKind(
    "hole_differs",
    "part",
    "a hole has another size or place: its rim lies {value:.0f} pixels from where it should",
    "It is another part, or the hole is damaged or partly blocked. Check the part number, and the holes.",
)
PART_SOFT = CauseKind(
    "part_defocused",
    "image",
    "some of the part is out of focus: its edge is {value:.0f} pixels wide there",
    "A fine crack could be lost in that area. Seat the part in its fixture, and clean the lens.",
)
GLOW_MISSING = CauseKind(
    "glow_missing",
    "station",
    "the part is dark in {value:.0f} of the places where it always holds penetrant",
    "It may have missed the penetrant or been over-washed, or it lacks a feature. Process it again.",
)
AREA_DARK = CauseKind(
    "area_dark",
    "station",
    "the area round {x_px}, {y_px} is darker than in any training image; the part may have had no penetrant",
    "The model does not know what is part and what is fixture, so it holds any area that has gone dark. "
    "Check that the part is there and was processed. A `part_mask` in the data set ends the doubt.",
)
GLOW_FAINT = CauseKind(
    "glow_faint",
    "station",
    "the places that always hold penetrant glow too faintly, at {value:.2%} of full scale",
    "The part may have been over-washed, which empties cracks too. Check the lamp, and process it again.",
)
