"""`fluxglow watch`."""

import math
import signal
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import ValidationError
from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from fluxglow.app.commands import new_app
from fluxglow.app.config import load_config
from fluxglow.connectors.mqtt.config import MqttConfig
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.result import timestamp
from fluxglow.fleet.file import ResultFile
from fluxglow.fleet.ledger import Ledger
from fluxglow.fleet.table import summary, table
from fluxglow.fleet.watch import Watcher
from fluxglow.runtime.extras import needing_extra
from fluxglow.runtime.settings import describe

if TYPE_CHECKING:
    from fluxglow.fleet.archive.collector import Collector

app = new_app()

NEWS_LINES = 5
LOGGED_TABLE_S = 10


def _broker(config: Path | None, **options: object) -> MqttConfig:
    given = {name: value for name, value in options.items() if value not in (None, False)}
    table = load_config(config).mqtt if config else MqttConfig()
    if table is None:
        raise FluxglowError(f"{config} has no [mqtt] table, so that station has no broker to watch")
    try:
        return MqttConfig.model_validate(table.model_dump() | given)
    except ValidationError as error:
        raise FluxglowError(
            f"{describe(error)}. As options, these are --tls, --allow-plaintext and so on"
        ) from None


def _collector(url: str, tell: Callable[[str], None], stack: ExitStack) -> "Collector":
    with needing_extra("archive", "--database"):
        from fluxglow.fleet.archive.collector import Collector
        from fluxglow.fleet.archive.database import ArchiveDatabase
        from fluxglow.fleet.archive.store import Store

        return Collector(Store(stack.enter_context(closing(ArchiveDatabase(url, create=True)))), tell)


def _follow(watcher: Watcher, seconds: float, show: Callable[[], None], every_s: float) -> None:
    stops: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda heard, _: stops.append(heard))
    watcher.connect()
    end, due = time.monotonic() + seconds, time.monotonic() + min(every_s, 2)
    while not stops and time.monotonic() < end:
        watcher.step()
        if time.monotonic() >= due:
            show()
            due = time.monotonic() + every_s


def _on_terminal(watcher: Watcher, console: Console, news: deque[Text], seconds: float) -> None:
    with Live(console=console, auto_refresh=False, transient=True) as live:

        def show() -> None:
            rows = max(console.height - NEWS_LINES - 5, 1)
            live.update(Group(summary(watcher), table(watcher, rows, console.width), *news), refresh=True)

        _follow(watcher, seconds, show, 0.5)


@app.command()
def watch(
    config: Annotated[
        Path | None, typer.Option(help="A station's configuration, for its [mqtt] table.")
    ] = None,
    host: Annotated[str | None, typer.Option(help="The broker; 127.0.0.1 if not given.")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535)] = None,
    tls: Annotated[bool, typer.Option("--tls")] = False,
    ca_file: Path | None = None,
    cert_file: Path | None = None,
    key_file: Path | None = None,
    username: str | None = None,
    password_file: Path | None = None,
    allow_plaintext: Annotated[
        bool, typer.Option("--allow-plaintext", help="Off this host, without TLS.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option("--out", "--jsonl", help="Append each result once, as JSON Lines.")
    ] = None,
    database: Annotated[
        str | None, typer.Option(metavar="URL", help="Keep the plant's archive, as in sqlite:///plant.db.")
    ] = None,
    from_start: Annotated[bool, typer.Option("--from-start", help="Also fetch all earlier results.")] = False,
    silent_after: Annotated[float, typer.Option(min=0.1, help="Seconds without a message.")] = 30,
    seconds: Annotated[float | None, typer.Option(min=0, help="End after so long; else on Ctrl-C.")] = None,
) -> None:
    """Follow every station on a broker: states, dispositions and alarms. Asks again for missed results."""
    broker = _broker(
        config,
        **{"host": host, "port": port, "tls": tls, "allow_plaintext": allow_plaintext, "username": username},
        **{"ca_file": ca_file, "cert_file": cert_file, "key_file": key_file, "password_file": password_file},
    )
    limit = math.inf if seconds is None else seconds
    console = Console()
    news: deque[Text] = deque(maxlen=NEWS_LINES)

    def tell(line: str) -> None:
        if console.is_interactive:
            news.append(Text(f"{time.strftime('%X')} {line}", "dim", no_wrap=True))
        else:
            print(timestamp(), line, flush=True)

    with ExitStack() as stack:
        file = stack.enter_context(closing(ResultFile(out))) if out else None
        collector = None if database is None else _collector(database, tell, stack)
        ledger = Ledger(from_start=from_start)
        watcher = stack.enter_context(closing(Watcher(broker, ledger, file, silent_after, tell, collector)))

        def print_table() -> None:
            console.print(summary(watcher), table(watcher, width=console.width))

        if console.is_interactive:
            _on_terminal(watcher, console, news, limit)
        else:
            console.width = 250
            _follow(watcher, limit, print_table, LOGGED_TABLE_S)
        print_table()
