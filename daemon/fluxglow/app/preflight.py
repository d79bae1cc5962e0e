"""The trials behind `fluxglow check`. Each says what it found, or raises with the remedy."""

import os
import subprocess
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from paho.mqtt.client import MQTTv5

from fluxglow.acceptance.recipe import Recipe
from fluxglow.app.config import Config
from fluxglow.app.wiring import new_source
from fluxglow.artifacts.model import read_model_bytes
from fluxglow.connectors.mqtt.broker import connected, publish, subscribe
from fluxglow.connectors.mqtt.messages import Reply, topic
from fluxglow.connectors.opcua.connector import check_set_up
from fluxglow.connectors.peers.connector import try_sharing
from fluxglow.console.listener import check_certificate
from fluxglow.domain.errors import FluxglowError, SettingsError
from fluxglow.domain.result import timestamp
from fluxglow.domain.text import counted
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.records.database import DATABASE, Database, RecordsError
from fluxglow.records.search import Query, find, last_sequence
from fluxglow.runtime.files import nearest_existing
from fluxglow.runtime.lock import is_running
from fluxglow.runtime.network import cannot_listen
from fluxglow.station.admission import admit_file, model_to_start_with
from fluxglow.station.qualifications import Qualifications
from fluxglow.station.recipe_files import RecipeFile, own_models, read_recipes
from fluxglow.station.storage import free_mb, try_writing

# A board with no clock battery wakes up before the program that it runs was written.
EARLIEST = datetime(2026, 1, 1, tzinfo=UTC)
FIRST_OPEN_PORT = 1024


def _records(config: Config) -> AbstractContextManager[Database | None]:
    state_dir = config.station.state_dir
    return closing(Database(state_dir)) if (state_dir / DATABASE).exists() else nullcontext()


def _require_readable(records: Qualifications) -> None:
    for error in records.damage.values():
        raise error


def _suitability(
    config: Config, pipeline: InspectionPipeline, recipe: Recipe, records: Qualifications
) -> str:
    """Empty if there is nothing to tell."""
    if causes := pipeline.misfits(recipe):
        raise FluxglowError(f"no {recipe.part_number} could pass: {causes[0].text}")
    _require_readable(records)
    records.require(pipeline.model.sha256, recipe)
    standing = records.standing(pipeline.model.sha256, recipe, lambda _: pipeline)
    told = [f"for {recipe.part_number} {cause.text}" for cause in pipeline.scale_doubts(recipe)]
    if not isinstance(standing, str):
        told.append(f"qualified for {recipe.part_number} by {standing.approver}")
    elif config.station.assists:
        told.append(f"assisted for {recipe.part_number} ({standing})")
    return ", ".join(told)


def _of_each(files: list[RecipeFile], trial: Callable[[RecipeFile], str]) -> list[str]:
    """Raises an `ExceptionGroup` of every fault, so that one run tells all that there is to mend."""
    told, faults = [], {}
    for file in files:
        try:
            told.append(trial(file))
        except (FluxglowError, OSError) as error:
            faults[str(error)] = error  # two recipes that clash have one fault
    if faults:
        raise ExceptionGroup("recipes", list(faults.values()))
    return told


def _model(config: Config) -> str:
    own, files = config.station, []
    with suppress(SettingsError):  # the recipes' own trial tells of that
        files = read_recipes(own)
    with _records(config) as db:
        pipeline, refusal = model_to_start_with(config, db)
        if refusal:
            raise FluxglowError(refusal)
        if pipeline is None:
            return "none but the recipes' own"
        records = Qualifications(own, db, own_models(files))
        shared = [each for each in files if not each.recipe.model]
        _require_readable(records)
        facts = _of_each(shared, lambda file: _suitability(config, pipeline, file.recipe, records))
    if own.require_qualification and not (own.recipe or own.recipes_dir):
        raise FluxglowError("station.require_qualification needs a recipe: a model is qualified with one")
    if own.assists and not files:
        facts.append("assisted, since only a model with a recipe can be qualified")
    manifest = pipeline.model.manifest
    scales = " / ".join(f"{each:g}" for each in manifest.view_scales.values() or [manifest.mm_per_px] if each)
    scale = f"{scales} mm a pixel" if scales else "no scale, so sizes are in pixels"
    told = filter(None, [scale, "simulated" * manifest.simulated, *facts])
    return f"{manifest.method} {pipeline.model.sha256[:12]}, {', '.join(told)}"


def _recipe(config: Config, records: Qualifications, file: RecipeFile) -> str:
    if file.fault:
        raise FluxglowError(file.fault)
    facts = [] if config.station.model and not file.recipe.model else ["no model yet"]
    if path := file.recipe.model_beside(file.path):
        pipeline = admit_file(read_model_bytes(path), path, config)
        suits = _suitability(config, pipeline, file.recipe, records)
        facts = [f"model {pipeline.model.sha256[:12]}", *filter(None, [suits])]
    return file.recipe.part_number + (f" ({', '.join(facts)})" if facts else "")


def _recipes(config: Config) -> str:
    with _records(config) as db:
        files = read_recipes(config.station)
        records = Qualifications(config.station, db, own_models(files))
        told = _of_each(files, partial(_recipe, config, records))
    return ", ".join(told) or ("none, so every crack fails its part" if config.station.model else "none yet")


def _source(config: Config) -> str:
    with closing(new_source(config)) as source:
        return source.check()


def _database(config: Config) -> str:
    with _records(config) as db:
        if db is None:
            return "none yet"
        db.require_sound()
        return f"{last_sequence(db)} results"


def _broker(config: Config) -> str:
    if not config.mqtt:
        return "none, since there is no [mqtt] table; results stay in this station's records"
    name = config.station.name
    with connected(config.mqtt) as client:
        hello = Reply(id=None, state="done", message="fluxglow check")
        publish(client, topic(name, "reply"), hello.model_dump_json())
        subscribe(client, topic(name, "command"))
        version = "5" if client.protocol == MQTTv5 else "3.1.1, which cannot report a denied message"
    security = "TLS" if config.mqtt.encrypted else "unencrypted"
    return "{}:{}, {}, MQTT {}".format(*config.mqtt.address, security, version)


def _history(config: Config) -> str:
    return try_sharing(config.mqtt, config.station.name) if config.mqtt else "this station's own"


def _opcua(config: Config) -> str:
    assert config.opcua
    if not (trusted := check_set_up(config.opcua)):
        return "no client can connect, since opcua.trusted lists no certificate"
    triggers = "with triggers" if config.fired_by_opcua else "without triggers"
    return f"{counted(len(trusted), 'trusted client')}, {triggers}"


def _disk(config: Config) -> str:
    own = config.station
    folder = nearest_existing(own.state_dir)  # run as root, this must make no folder with the wrong owner
    try:
        try_writing(folder)
    except OSError as error:
        raise FluxglowError(
            f"cannot write in {folder}: {error.strerror}; give it to the station's user"
        ) from None
    if (free := free_mb(folder)) < own.min_free_mb:
        raise FluxglowError(f"{free} MB is free in {folder}, under station.min_free_mb; free some space")
    return f"{free} MB free in {folder}"


def _clock(config: Config) -> str:
    now, latest = datetime.now(UTC), timestamp(EARLIEST)
    remedy = "set it, and run `timedatectl set-ntp true`"
    with suppress(RecordsError), _records(config) as db:  # the records' own trial tells of that
        latest = next((newest.time for newest in find(db, Query(), 1)), latest) if db else latest
    if timestamp(now + timedelta(minutes=1)) < latest:
        raise FluxglowError(f"it reads {timestamp(now)}, yet {latest} has been already; {remedy}")
    synchronised = ""
    with suppress(OSError, subprocess.SubprocessError):
        asked = ["timedatectl", "show", "--property=NTPSynchronized", "--value"]
        synchronised = subprocess.run(
            asked, capture_output=True, text=True, timeout=5, check=True
        ).stdout.strip()
    if synchronised == "no":
        raise FluxglowError(f"it is not synchronised, so commands may seem to have expired; {remedy}")
    return f"{timestamp(now)}, {'synchronised' if synchronised else 'not known to be synchronised'}"


def _ports(config: Config) -> str:
    if config.console:
        check_certificate(config.console)
    tables = {"plc": config.plc, "opcua": config.opcua, "console": config.console}
    wanted = {name: (str(table.host), table.port) for name, table in tables.items() if table}
    for name, (host, port) in wanted.items() if not is_running(config.station.state_dir) else ():
        # The unit may open a low port, but its user may not from a shell. Then only the address is tried.
        if fault := cannot_listen(host, 0 if port < FIRST_OPEN_PORT and os.geteuid() else port):
            raise FluxglowError(f"[{name}] {fault}")
    return ", ".join(f"{name} on {host}:{port}" for name, (host, port) in wanted.items()) or "none needed"


def trials(config: Config) -> dict[str, Callable[[Config], str]]:
    return {
        "model": _model,
        "recipes": _recipes,
        config.source.kind: _source,
        "broker": _broker,
        "history": _history,
        **({"opcua": _opcua} if config.opcua else {}),
        "records": _database,
        "disk": _disk,
        "clock": _clock,
        "ports": _ports,
    }
