"""The causes that a connector gives."""

from fluxglow.domain.cause import CauseKind

PLC_LET_GO = CauseKind(
    "plc_let_go",
    "identity",
    "the PLC let the part go before the exposure was complete",
    "The PLC dropped the trigger, changed its registers, lost its connection or fell silent, so the image "
    "may show another part. Run the part again. If it always happens, see `plc.split_connections`.",
)
HOLD_RAN_OUT = CauseKind(
    "hold_ran_out",
    "identity",
    "the exposure took longer than the {hold_s:g} s for which the part was surely held",
    "The image may show another part. Run the part again. If the camera is always this slow, give `hold_s` "
    "in the command, or raise `station.capture_hold_s`.",
)
