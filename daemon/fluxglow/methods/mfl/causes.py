"""Why a flux-leakage scan cannot pass, whatever flaws it shows."""

from fluxglow.domain.cause import CauseKind

_CHECK_PROBE = "Check the probe and its cable, and scan again."

SCAN_SIZE_LIMIT = CauseKind(
    "scan_size_limit",
    "image",
    "the scan has {rows} sensors by {columns} columns; the limits are at least {least_rows} by "
    "{least_columns}, and {most:,} readings in all",
    "No model can read a scan of this size. Check the export, or cut a very long scan into parts.",
)
SCAN_SIZE = CauseKind(
    "scan_size",
    "image",
    "the scan's size is {columns}x{rows}, but the model needs {sensors} rows, one a sensor, "
    "and at least {least_columns} columns",
    "The scan is from another probe, or is shorter than those that the model was trained on.",
)
SCAN_NOT_FINITE = CauseKind(
    "scan_not_finite",
    "image",
    "the scan has readings that are missing or not finite",
    "The file has gaps or overflowed numbers. Export the scan again.",
)
SCAN_BLANK = CauseKind(
    "scan_blank",
    "station",
    "the scan is blank: every sensor is dead or railed, reading {value:g}",
    f"Every reading is the same. {_CHECK_PROBE}",
)
SCAN_STRETCH_UNREAD = CauseKind(
    "scan_stretch_unread",
    "image",
    "columns {first} to {last} could not be searched surely",
    "A fault spoils this stretch. Its flaws are reported, in doubt, but a faint one may be lost. Scan again.",
)
CHECK_NOT_MADE = CauseKind(
    "scan_check_not_made",
    "image",
    "the scan gives too little to check its {check}",
    f"A check that cannot be made does not count as passed. {_CHECK_PROBE}",
)
SENSOR_RAILED = CauseKind(
    "sensor_railed",
    "part",
    "{sensors} is railed at the end of its range, or the scan was stretched",
    "A reading is at the limit of the file's range. Lower the gain, or export without rescaling.",
)
SENSOR_STUCK = CauseKind(
    "sensor_stuck",
    "station",
    "{sensors} is dead, stuck or saved in too few bits: one reading repeats {value:.0f} times",
    f"A live sensor's noise changes its reading from one column to the next. {_CHECK_PROBE}",
)
SENSOR_WEAK = CauseKind(
    "sensor_weak",
    "station",
    "{sensors} is dead or weak: it has {value:.0%} of the usual noise",
    f"This sensor may miss a flaw that passes under it. {_CHECK_PROBE}",
)
SENSOR_NOISY = CauseKind(
    "sensor_noisy",
    "station",
    "{sensors} is noisy",
    f"This sensor has far more noise than the others. {_CHECK_PROBE}",
)
SENSOR_TWIN = CauseKind(
    "sensor_twin",
    "station",
    "{sensors} gives the same readings as the next",
    "Two channels carry one sensor, so a strip of the wall is unseen. Check the wiring.",
)
SENSOR_OFFSET = CauseKind(
    "sensor_offset",
    "station",
    "{sensors} reads {value:.4g} away from its neighbours",
    "The sensor has lost its zero, or the probe has stopped over a flaw. Zero the probe and scan again.",
)
SENSORS_DISAGREE = CauseKind(
    "sensors_disagree",
    "station",
    "neighbouring sensors disagree: one is very noisy, or there is interference",
    f"The noise differs more from sensor to sensor than in training. {_CHECK_PROBE}",
)
SENSORS_DROP_OUT = CauseKind(
    "sensors_drop_out",
    "station",
    "several sensors drop out together: {value:.0f} readings in one patch repeat the last",
    f"The instrument held its last readings for a moment. {_CHECK_PROBE}",
)
SCAN_ZERO_LEVEL = CauseKind(
    "scan_zero_level",
    "station",
    "the zero level is {value:.6g}, outside the trained {low:.5g} to {high:.5g}: wrong scale, "
    "or not a scan from this probe",
    "Export scans on the scale of the training scans, or zero the probe.",
)
SCAN_SHARPENED = CauseKind(
    "scan_sharpened",
    "image",
    "the scan is sharpened, or carries interference",
    "The noise is finer than in training. Turn off filters in the export, and look for electrical noise.",
)
SCAN_BLURRED_ALONG = CauseKind(
    "scan_blurred_along",
    "image",
    "the scan is blurred along the tube",
    "A filter would make flaws read shallow. Set the instrument's filter as it was in training.",
)
SCAN_BLURRED_ACROSS = CauseKind(
    "scan_blurred_across",
    "image",
    "the scan is blurred, resampled or turned: neighbouring sensors share their noise",
    "Export the readings as they were taken, with one row a sensor.",
)
SCAN_GAIN_LOW = CauseKind(
    "scan_gain_low",
    "station",
    "the noise is {value:.3g} from column {column}, outside the trained {low:.5g} to {high:.5g}: "
    "the gain is too low, or the scan was smoothed",
    "Low gain would make flaws read shallow. Set the gain as it was in training.",
)
SCAN_GAIN_HIGH = CauseKind(
    "scan_gain_high",
    "station",
    "the noise is {value:.3g} from column {column}, outside the trained {low:.5g} to {high:.5g}: "
    "the gain is too high, or there is interference",
    "Set the gain as it was in training, and look for electrical noise.",
)
SCAN_CLIPPED = CauseKind(
    "scan_clipped",
    "part",
    "the signal is clipped: {value:.0f} neighbouring readings share its extreme value",
    "A signal is too strong for the instrument, and may be a deep flaw. Examine the place by other means.",
)
SCAN_COLUMN_MISSING = CauseKind(
    "scan_column_missing",
    "image",
    "a column is missing: every sensor repeats its last reading, or all read alike",
    "The instrument lost a reading. Pull the probe more slowly, and check its cable.",
)
SCAN_PLAIN_NOISE = CauseKind(
    "scan_plain_noise",
    "image",
    "the sensors lack their usual offsets: this is plain noise, or a processed scan",
    "Check that the probe is connected, and export the readings as they were taken.",
)
SCAN_PROBE_STILL = CauseKind(
    "scan_probe_still",
    "image",
    "the wall's usual texture is missing from column {column}: the probe is stuck, lifted or unmagnetised",
    "A moving probe shows the small variations of sound wall, and this one does not. Scan again.",
)
SIGNALS_TOO_MANY = CauseKind(
    "signals_too_many",
    "part",
    "the scan holds over {most} signals, too many to tell apart",
    "The wall is badly corroded, or the scan carries interference. An inspector must look at it.",
)
SIGNAL_CONTRARY = CauseKind(
    "signal_contrary",
    "part",
    "the signal near column {column} is unlike a flaw's: it may be a flaw past the scan's end, "
    "a support plate, or reversed magnetisation",
    "An inspector must say what it is. If it is harmless and recurs, train on scans that show it.",
)
SIGNAL_UNEXPLAINED = CauseKind(
    "signal_unexplained",
    "part",
    "the flaws found do not explain the signal near column {column}, sensor {sensor}: there may be another",
    "A second flaw may lie too close to be told apart, or the flaw has a shape that was not trained on.",
)
FIELD_SWELL = CauseKind(
    "field_swell",
    "part",
    "the field strays from its zero level near column {column}: wall loss, or drift",
    "Gradual thinning gives a slow swell that this model cannot size. Measure the wall by other means.",
)
WALL_IMPLAUSIBLE = CauseKind(
    "wall_implausible",
    "station",
    "the wall channel reads {read_mm:.3g} mm, but the wall is {wall_mm:g} mm",
    "The channel is dead or in another unit, or the tube is of another size. Check wall_unit in [columns].",
)
