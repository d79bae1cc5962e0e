"""`fluxglow run`."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable

from fluxglow.app.commands import ConfigOption, new_app
from fluxglow.app.config import load_config
from fluxglow.app.daemon import Daemon
from fluxglow.runtime.allocator import share_one_heap

app = new_app()


def _on(number: signal.Signals, action: Callable[[], None]) -> None:
    # On a thread, because a handler may interrupt the main thread inside a lock that the action needs.
    signal.signal(number, lambda *_: threading.Thread(target=action).start())


@app.command()
def run(config: ConfigOption) -> None:
    """Run a station until SIGTERM or Ctrl-C. SIGHUP takes up a changed model or recipe file."""
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("fluxglow").setLevel(logging.INFO)
    share_one_heap()
    daemon = Daemon(load_config(config))
    _on(signal.SIGTERM, daemon.stop)
    _on(signal.SIGINT, daemon.stop)
    _on(signal.SIGHUP, daemon.reload)
    healthy = daemon.run()
    sys.stderr.flush()
    os._exit(0 if healthy else 1)  # all is on disk, and a stuck thread must not keep the process alive
