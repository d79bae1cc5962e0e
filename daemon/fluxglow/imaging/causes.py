"""What may be wrong with a scan's file, though its readings can still be searched."""

from fluxglow.domain.cause import CauseKind

PASTE = "Check this table, and paste it at the top of the recipe or dataset.toml, in place of any [columns]"


def without_table(text: str) -> str:
    """A message without the `[columns]` table that it offers, which serves only whoever keeps the recipe."""
    return text.partition(f". {PASTE}")[0]


COLUMNS_UNEXPLAINED = CauseKind(
    "columns_unexplained",
    "image",
    f"[columns] does not explain {{columns}}. {PASTE}: {{table}}",
    "A column may be an encoder or a wall channel, which can show a flaw, so none is dropped unasked.",
)
COLUMN_MISSING = CauseKind(
    "column_missing",
    "image",
    "[columns] has {key} = {name}, but the file has {count} such columns",
    "The instrument's export has changed, or the name is mistyped. Export the column, or correct the table.",
)
READINGS_MISSING = CauseKind(
    "readings_missing",
    "image",
    "{problem}",
    "The file has gaps, or was cut short. The flaws in the rest are reported. Export or scan it again.",
)
ENCODER_GAP = CauseKind(
    "encoder_gap",
    "image",
    "the encoder skips {length_mm:.1f} mm where it reads {at_mm:.0f} mm (gaps in all: {count})",
    "The instrument lost readings, or the probe moved too fast for it. Scan the tube again.",
)
ENCODER_UNUSABLE = CauseKind(
    "encoder_unusable",
    "image",
    "the encoder moves {length_mm:.4g} mm in {readings} readings",
    "The encoder did not turn, or its unit is not the one in [columns]. Correct that, and scan again.",
)
ENCODER_SLIPPED = CauseKind(
    "encoder_slipped",
    "part",
    "the readings change while the encoder stands still or goes back, where it reads {at_mm:.0f} mm",
    "The encoder slipped or was reset, and those readings may show a flaw. An inspector must look at them.",
)
