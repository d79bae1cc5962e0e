"""The handshake as plain variables, for a PLC whose client only reads and writes."""

from typing import Any, Self

from asyncua import Node, Server, ua

from fluxglow.connectors.opcua.desk import INPUTS, Json

FOLDER = "Handshake"
_TYPES = {bool: ua.VariantType.Boolean, int: ua.VariantType.UInt16, str: ua.VariantType.String}
_WIDE = ("Sequence", "DevelopedSeconds")
# Each variable that a client reads, with its name in `Desk.read` and its first value.
OUTPUTS: dict[str, tuple[str, Any]] = {
    "Ready": ("ready", False),
    "Fault": ("fault", 0),
    "Heartbeat": ("heartbeat", 0),
    "TriggerAck": ("trigger_ack", False),
    "TriggerRefused": ("trigger_refused", 0),
    "AnsweredTriggerId": ("trigger_id", 0),
    "ExposureComplete": ("exposure_complete", False),
    "ResultValid": ("result_valid", False),
    "ResultId": ("result_id", 0),
    "Verdict": ("verdict", 0),
    "Sequence": ("sequence", 0),
    "ResultPartId": ("part", ""),
    "Disposition": ("disposition", 0),
    "AnsweredPartId": ("answered_part", ""),
}


def _variant(name: str, value: Any) -> ua.Variant:
    return ua.Variant(value, ua.VariantType.UInt32 if name in _WIDE else _TYPES[type(value)])


def _plain(given: ua.Variant, first: object) -> object:
    if given.Value is None and first == "":  # many clients write an empty string as a null
        return ""
    return given.Value if type(given.Value) is type(first) else None


class FlatVariables:
    def __init__(self, nodes: dict[str, Node]) -> None:
        self._nodes, self._shown = nodes, {name: first for name, (_, first) in OUTPUTS.items()}
        self._inputs = {nodes[name].nodeid: name for name in INPUTS}
        self.outputs = {nodes[name].nodeid for name in OUTPUTS}
        self.exposure = nodes["ExposureComplete"].nodeid

    @classmethod
    async def add(cls, server: Server, namespace: int) -> Self:
        folder = await server.nodes.objects.add_folder(f"ns={namespace};s={FOLDER}", f"{namespace}:{FOLDER}")
        nodes = {}
        for name, first in (INPUTS | {name: first for name, (_, first) in OUTPUTS.items()}).items():
            nodes[name] = await folder.add_variable(
                f"ns={namespace};s={FOLDER}.{name}", f"{namespace}:{name}", _variant(name, first)
            )
            await nodes[name].set_writable(name in INPUTS)
        return cls(nodes)

    def named(self, written: dict[ua.NodeId, ua.Variant | None]) -> Json:
        """None stands for a value that was refused or has no single meaning, such as an array."""
        given = {self._inputs[node]: value for node, value in written.items() if node in self._inputs}
        return {name: _plain(value, INPUTS[name]) if value else None for name, value in given.items()}

    async def show(self, now: Json) -> None:
        for name, (key, _) in OUTPUTS.items():
            if self._shown[name] != now[key]:
                self._shown[name] = now[key]
                await self._nodes[name].write_value(_variant(name, now[key]))
