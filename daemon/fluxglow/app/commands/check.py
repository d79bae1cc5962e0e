"""`fluxglow check`."""

import typer

from fluxglow.app.commands import ConfigOption, new_app
from fluxglow.app.config import load_config
from fluxglow.app.preflight import trials
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.text import printable

app = new_app()


@app.command()
def check(config: ConfigOption) -> None:
    """Try all that a station needs, and say how to mend what is wrong.

    Exits 0 if it is ready, 1 if not, and 2 if the configuration cannot be read.
    """
    settings = load_config(config)
    print(f"ok    config   station {settings.station.name}")
    ready = True
    for name, trial in trials(settings).items():
        try:
            lines = [f"ok    {name:8} {trial(settings)}"]
        except* (FluxglowError, OSError) as faults:
            lines, ready = [f"FAIL  {name:8} {error}" for error in faults.exceptions], False
        print(*map(printable, lines), sep="\n", flush=True)
    raise typer.Exit(0 if ready else 1)
