"""An embedded MQTT 5 broker on loopback, so that the demo needs nothing installed."""

import socket
from pathlib import Path

from iotcore import Broker

SETTINGS = """
id = 0

[router]
id = 0
max_connections = 100
max_outgoing_packet_count = 200
max_segment_size = 10485760
max_segment_count = 10

[v5.1]
name = "demo"
listen = "127.0.0.1:{port}"
next_connection_delay_ms = 1

[v5.1.connections]
connection_timeout_ms = 60000
max_payload_size = 1048576
max_inflight_count = 100
"""


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def embedded_broker(folder: Path, port: int) -> Broker:
    """It runs inside a `with` block."""
    settings = folder / "broker.toml"
    settings.write_text(SETTINGS.format(port=port))
    return Broker(port, "127.0.0.1", str(settings))
