"""Why a tube's scan cannot pass, whatever flaws it shows."""

from fluxglow.domain.cause import CauseKind

WRONG_PROBE = CauseKind(
    "tube_wrong_probe",
    "image",
    "the scan is {columns}x{rows}, but the model needs {sensors} sensors by {fewest} to {most} readings",
    "The file is not a whole tube's scan from the probe that the model was trained on. Check the export.",
)
NO_READINGS = CauseKind(
    "tube_no_readings",
    "station",
    "the scan is blank, or has readings that are not numbers",
    "The probe gave no data, or the export lost it. Check the probe's cable, and scan the tube again.",
)
END_MISSING = CauseKind(
    "tube_end_missing",
    "image",
    "the scan does not show the tube's {end}",
    "The scan began late or stopped early, or the probe stuck. Scan the whole tube again, and report it as "
    "restricted if the probe cannot pass.",
)
RESTRICTED = CauseKind(
    "restricted",
    "part",
    "the tube is restricted: {seen_mm} of its {length_mm} mm were seen",
    "The probe did not reach the far end, so the tube may be blocked. Pull it again, or report it as "
    "restricted. If it is a leg of a U-tube, give the recipe's [tube] open_end = true.",
)
NO_TUBE = CauseKind(
    "tube_not_seen",
    "image",
    "the scan shows neither end of a tube: no magnet, no tube, or only a part of one",
    "Nothing shows that the wall was magnetised. Check the probe on the reference tube, and scan again.",
)
LAYOUT_MISMATCH = CauseKind(
    "tube_layout_mismatch",
    "image",
    "the scan departs from {source} between {from_mm:.0f} and {to_mm:.0f} mm",
    "A landmark or the tube's end is not where it should be: a stretch was skipped or scanned twice, or this "
    "is another kind of tube. Scan it again, or give its length and landmarks in the recipe's [tube].",
)
GAIN_OUT_OF_RANGE = CauseKind(
    "tube_gain_out_of_range",
    "station",
    "the landmarks' signal is {percent:.0f}% of that in training",
    "The gain or the magnet is too far from training to be corrected. Set the probe up on the reference "
    "tube.",
)
MAGNET_OUT_OF_RANGE = CauseKind(
    "tube_magnet_out_of_range",
    "station",
    "the landmarks' signal is {percent:.0f}% of that in training, measured against the noise",
    "Too low a figure means a weak magnet or interference, and too high a figure a scan that was smoothed.",
)
GAIN_UNSTEADY = CauseKind(
    "tube_gain_unsteady",
    "part",
    "the landmark at column {column} reads {percent:.0f}% of the others",
    "The gain or the magnet changed during the pull, or the wall is thin there. Scan the tube again.",
)
SPEED_OUT_OF_RANGE = CauseKind(
    "tube_speed_out_of_range",
    "image",
    "the probe moved at {percent:.0f}% of its speed in training",
    "The pull was too fast or too slow to be corrected. Scan the tube again.",
)
SENSOR_FAULT = CauseKind(
    "tube_sensor_fault",
    "station",
    "{sensors} {problem} from column {first} to {last}",
    "That stretch was not inspected, though the rest was. Scan the tube again, and repair the probe if it "
    "recurs.",
)
CLIPPED = CauseKind(
    "tube_signal_clipped",
    "part",
    "the signal is clipped between columns {first} and {last}",
    "A signal is too strong for the instrument, and may be from a deep flaw. Lower the gain and scan again.",
)
TOO_MANY_SIGNALS = CauseKind(
    "tube_too_many_signals",
    "part",
    "the scan has over {count} signals, and only the strongest are listed",
    "The tube is corroded all over, or there is interference. Have an inspector read the scan.",
)
