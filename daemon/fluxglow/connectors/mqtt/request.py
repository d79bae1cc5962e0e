"""Sending one command to a station, and hearing its reply."""

import queue
import time
from contextlib import suppress

from paho.mqtt.client import Client
from pydantic import ValidationError

from fluxglow.connectors.mqtt.broker import publish, subscribe
from fluxglow.connectors.mqtt.faults import BrokerError
from fluxglow.connectors.mqtt.messages import Reply, topic
from fluxglow.domain.commands import Command


def ask(client: Client, station: str, command: Command, timeout_s: float) -> Reply:
    """The station's last word on `command`."""
    heard: queue.SimpleQueue[bytes | bytearray] = queue.SimpleQueue()
    replies = topic(station, "reply")
    client.message_callback_add(replies, lambda _client, _data, message: heard.put(message.payload))
    subscribe(client, replies)
    publish(
        client,
        topic(station, "command"),
        command.model_dump_json(exclude=None if command.proof else {"proof"}),
    )
    deadline = time.monotonic() + timeout_s
    with suppress(queue.Empty):
        while True:
            with suppress(ValidationError):
                reply = Reply.model_validate_json(heard.get(timeout=max(deadline - time.monotonic(), 0)))
                if reply.id == command.id and reply.state != "accepted":
                    return reply
    raise BrokerError(f"{station} did not reply within {timeout_s:g} s; is it running, on this broker?")
