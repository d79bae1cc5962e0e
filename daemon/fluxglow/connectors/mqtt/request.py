"""Sending one command to a station, and hearing its reply."""

import queue
import time
from contextlib import suppress

from paho.mqtt.client import Client
from pydantic import ValidationError

from fluxglow.connectors.mqtt.broker import BrokerError, subscribe
from fluxglow.connectors.mqtt.messages import Reply, topic
from fluxglow.domain.commands import Command


def ask(client: Client, station: str, command: Command, timeout_s: float) -> Reply:
    """The station's last word on `command`."""
    heard: queue.SimpleQueue[bytes | bytearray | str] = queue.SimpleQueue()
    client.message_callback_add(
        topic(station, "reply"), lambda _client, _data, message: heard.put(message.payload)
    )
    client.on_publish = lambda _c, _d, _mid, reason, _p: heard.put(str(reason)) if reason.is_failure else None
    subscribe(client, topic(station, "reply"))
    client.publish(topic(station, "command"), command.model_dump_json(), 1)
    deadline = time.monotonic() + timeout_s
    with suppress(queue.Empty):
        while True:
            message = heard.get(timeout=max(deadline - time.monotonic(), 0))
            if isinstance(message, str):
                raise BrokerError(
                    f"the broker answers: {message}; this login may not send commands to {station}"
                )
            with suppress(ValidationError):
                reply = Reply.model_validate_json(message)
                if reply.id == command.id and reply.state != "accepted":
                    return reply
    raise BrokerError(f"{station} did not reply within {timeout_s:g} s; is it running, on this broker?")
