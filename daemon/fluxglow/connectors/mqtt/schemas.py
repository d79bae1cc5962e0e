"""The JSON Schema of a result, and the AsyncAPI document of the topics, made from the message classes.

After a change to a message, run `make docs`.
"""

from typing import Any, get_args

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from fluxglow.connectors.mqtt.messages import Offline, Reply, topic
from fluxglow.connectors.peers.exchange import Ask
from fluxglow.domain.commands import Command
from fluxglow.domain.decision import Decision
from fluxglow.domain.disposition import DispositionChange
from fluxglow.domain.health import Alarm, Status
from fluxglow.domain.history import HistoryPage
from fluxglow.domain.result import Result

Json = dict[str, Any]

TOPICS: dict[str, tuple[str, tuple[type[BaseModel], ...]]] = {
    "result": ("At least once. Drop duplicates by id, and ask for a replay of a gap in sequence.", (Result,)),
    "decision": ("At least once. Drop duplicates by id.", (Decision,)),
    "disposition": (
        "At least once, and a part's last is in force. Drop duplicates by id.",
        (DispositionChange,),
    ),
    "status": ("Retained, and the station's last will.", (Status, Offline)),
    "alarm": ("Not kept while the broker is away. The status lists the active ones.", (Alarm,)),
    "command": ("A retained command is ignored.", get_args(Command)),
    "history": ("For other stations. Retained, unless it answers an `ask`.", (HistoryPage,)),
    "findings": ("For other stations. Retained: the latest findings, with no cursors.", (HistoryPage,)),
    "ask": ("For other stations. Asks one of them for a page of its history.", (Ask,)),
    "reply": ("Answers the command with the same id.", (Reply,)),
}


def result_schema() -> Json:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | Result.model_json_schema(mode="serialization")


def _draft_7(schema: Any) -> Any:
    """AsyncAPI's schemas extend draft 7, which lists a tuple's members under `items`."""
    if isinstance(schema, dict):
        return {"items" if key == "prefixItems" else key: _draft_7(value) for key, value in schema.items()}
    return [_draft_7(item) for item in schema] if isinstance(schema, list) else schema


def _channel(level: str, description: str, kinds: tuple[type[BaseModel], ...]) -> Json:
    return {
        "address": topic("{station}", level),
        "description": description,
        "parameters": {"station": {"description": "The station's name"}},
        "messages": {k.__name__: {"payload": {"$ref": f"#/components/schemas/{k.__name__}"}} for k in kinds},
    }


def _operation(level: str) -> Json:
    return {
        "action": "receive" if level == "command" else "send",
        "channel": {"$ref": f"#/channels/{level}"},
        "bindings": {"mqtt": {"qos": 1, "retain": level in ("status", "history", "findings")}},
    }


def asyncapi() -> Json:
    modes: list[tuple[type[BaseModel], JsonSchemaMode]] = [
        (kind, "validation" if level == "command" else "serialization")
        for level, (_, kinds) in TOPICS.items()
        for kind in kinds
    ]
    _, schemas = models_json_schema(modes, ref_template="#/components/schemas/{model}")
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "fluxglow station",
            "version": "1",
            "description": "What a station sends and receives.",
        },
        "defaultContentType": "application/json",
        "servers": {"broker": {"host": "127.0.0.1:1883", "protocol": "mqtt", "protocolVersion": "5"}},
        "channels": {level: _channel(level, *about) for level, about in TOPICS.items()},
        "operations": {level: _operation(level) for level in TOPICS},
        "components": {"schemas": _draft_7(schemas["$defs"])},
    }


def documents() -> dict[str, Json]:
    return {"result.schema.json": result_schema(), "asyncapi.json": asyncapi()}
