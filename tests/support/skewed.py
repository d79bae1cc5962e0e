"""`fluxglow` with a wall clock that is off by the seconds in `$SKEW_FILE`. SIGUSR1 reads that again."""

import os
import signal
import sys
import time
from pathlib import Path

import time_machine

from fluxglow.app.commands.main import main

if __name__ == "__main__":
    epoch = time.time() - time.monotonic()
    clock = time_machine.travel(time.time()).start()

    def jump(*_):
        skew = Path(os.environ["SKEW_FILE"])
        clock.move_to(epoch + time.monotonic() + float(skew.read_text()))
        skew.with_suffix(".taken").touch()

    signal.signal(signal.SIGUSR1, jump)
    jump()
    sys.exit(main())
