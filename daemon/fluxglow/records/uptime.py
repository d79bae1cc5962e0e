"""Time that nobody can set. Whatever must not outlive its age is timed by this, not by the wall clock."""

from pathlib import Path
from typing import NamedTuple


class Uptime(NamedTuple):
    boot: str
    seconds: float

    def since(self, boot: str | None, seconds: float | None) -> float | None:
        """None if the host has been restarted meanwhile, since it may have been off for any time."""
        same_boot = boot == self.boot and seconds is not None and seconds <= self.seconds
        return self.seconds - (seconds or 0) if same_boot else None


def uptime() -> Uptime:
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return Uptime(boot, float(Path("/proc/uptime").read_text().split()[0]))
