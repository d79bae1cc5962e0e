import json

import pytest
from jsonschema import Draft7Validator, Draft202012Validator, ValidationError

from tests.daemon.console.support import Booth, post_decision
from tests.support.broker import free_port
from tests.support.fixtures import ROOT

FOLDER = ROOT / "docs" / "schemas"


def published(name):
    return json.loads((FOLDER / name).read_text())


def test_real_messages_on_every_topic_fit_the_documents(station, plant, mfl_model, mfl_data):
    daemon = station(mfl_model, console={"port": free_port()}, system_check={"panel": "PANEL"})
    booth = Booth(daemon)
    booth.inspect(b"junk")
    flawed = booth.inspect(mfl_data / "scan000.png")
    sizes = {"mark1-length": "5", "mark1-width": "1", "mark1-depth": "1"}
    post_decision(
        booth.client("ada"),
        flawed,
        "reject",
        mark1="crack",
        **sizes,
        **{"missed1": "1,1 5,5", "missed1-view": 1},
    )
    plant.await_one("decision")
    commands = {
        "capture": {"part": "SN-1"},
        "replay": {"first": 1, "last": 2},
        "use_model": {"name": "new.model"},
        "readings": {"operator": "ada", "uv_uw_cm2": 1200},
        "reconcile": {"operator": "ada", "reason": "compared", "hold": ["SN-1"]},
        "clear": {"operator": "ada", "reason": "seen again", "results": ["1"]},
        "answer_miss": {"operator": "ada", "reason": "seen again", "results": ["1"]},
    }
    for command in (*commands, "read_log", "reload", "shadow", "rollback", "trial_shot"):
        plant.ask(command, **commands.get(command, {}))
    daemon.stop()
    plant.await_one("status", state="stopped")

    document = published("asyncapi.json")
    validators = {
        (channel["address"].rpartition("/")[2], name): Draft7Validator(
            {"allOf": [message["payload"]], "components": document["components"]}
        )
        for channel in document["channels"].values()
        for name, message in channel["messages"].items()
    }
    fitted = set()
    for level, message in plant.messages:
        fits = [
            key for key, validator in validators.items() if key[0] == level and validator.is_valid(message)
        ]
        assert len(fits) == 1, (level, message)
        fitted.update(fits)
    assert fitted == set(validators)

    schema = Draft202012Validator(published("result.schema.json"))
    result = plant.await_one("result", id=flawed.id)
    schema.validate(result)
    result["indications"][0]["box_px"][0] = "left"
    for validator in (schema, validators["result", "Result"]):
        with pytest.raises(ValidationError):
            validator.validate(result)
