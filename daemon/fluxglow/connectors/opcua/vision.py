"""The station as a vision system of OPC 40100-1, with the result management of OPC 40001-101 beside it."""

from collections.abc import Callable
from typing import Any, Self

from asyncua import Node, Server, ua
from asyncua.common.instantiate_util import instantiate

from fluxglow.connectors.opcua import results
from fluxglow.connectors.opcua.desk import Json
from fluxglow.connectors.opcua.methods import Methods, Outputs
from fluxglow.connectors.opcua.models import Namespaces, structure
from fluxglow.connectors.opcua.sessions import Call

# The numbers of nodes in Machine Vision.
SYSTEM_TYPE, AUTOMATIC_TYPE, RESULT_MANAGEMENT_TYPE = 1003, 1021, 1007
EVENT_TYPES = {"JobStarted": 1013, "AcquisitionDone": 1025, "Ready": 1023, "ResultReady": 1024}
STATES = {
    **{"Halted": 5029, "Error": 5030, "Operational": 5031},
    **{"Initialized": 5056, "Ready": 5057, "SingleExecution": 5058},
}
# And in Machinery Result.
MACHINERY_MANAGEMENT_TYPE, MACHINERY_EVENT_TYPE = 1004, 1002


def _link(server: Server, node: Node, method: Callable[..., Outputs]) -> None:
    async def serve(_parent: ua.NodeId, *arguments: ua.Variant) -> list[ua.Variant]:
        return [results.as_variant(each) for each in method(*(each.Value for each in arguments))]

    server.link_method(node, serve)


class VisionSystem:
    def __init__(self, server: Server, models: Namespaces) -> None:
        self._server, self._models = server, models
        self._shown: dict[str, str] = {}
        self._current: dict[str, tuple[Node, Node]] = {}  # each state machine's state, and that state's id
        self._generators: dict[str, Any] = {}

    @classmethod
    async def add(cls, server: Server, models: Namespaces, call: Call) -> Self:
        made = cls(server, models)
        await made._build(Methods(models, call))
        return made

    @property
    def states(self) -> set[ua.NodeId]:
        return {node.nodeid for pair in self._current.values() for node in pair}

    @property
    def mode(self) -> set[ua.NodeId]:
        """Those that tell a client when its part has been exposed."""
        return {node.nodeid for node in self._current["mode"]}

    async def _instance(self, parent: Node, namespace: int, number: int, path: str, name: str) -> Node:
        """With its mandatory members, whose node ids are its own with their names added."""
        kind = self._server.get_node(ua.NodeId(number, namespace))
        node_id, shown = ua.NodeId(path, self._models.own), ua.LocalizedText(name.partition(":")[2])
        return (await instantiate(parent, kind, node_id, name, shown, instantiate_optional=False))[0]

    async def _build(self, methods: Methods) -> None:
        server, own, vision = self._server, self._models.own, self._models.vision
        objects = server.nodes.objects
        system = await self._instance(objects, vision, SYSTEM_TYPE, "VisionSystem", f"{own}:VisionSystem")
        machine = await system.get_child(f"{vision}:VisionStateMachine")
        name = "AutomaticModeStateMachine"
        automatic = await self._instance(
            machine, vision, AUTOMATIC_TYPE, f"VisionSystem.VisionStateMachine.{name}", f"{vision}:{name}"
        )
        kept = await self._instance(
            system,
            vision,
            RESULT_MANAGEMENT_TYPE,
            "VisionSystem.ResultManagement",
            f"{vision}:ResultManagement",
        )
        linked: dict[tuple[Node, str], Callable[..., Outputs]] = {
            (machine, "Halt"): methods.halt,
            (machine, "Reset"): methods.reset,
            (automatic, "StartSingleJob"): methods.start_single_job,
            (automatic, "StartContinuous"): methods.start_continuous,
            (automatic, "Stop"): methods.stop,
            (automatic, "Abort"): methods.stop,
            (kept, "GetResultById"): methods.get_result_by_id,
            (kept, "GetResultComponentsById"): methods.get_result_components_by_id,
            (kept, "GetResultListFiltered"): methods.get_result_list_filtered,
        }
        for (parent, name), method in linked.items():
            _link(server, await parent.get_child(f"{vision}:{name}"), method)
        for key, parent in (("state", machine), ("mode", automatic)):
            current = await parent.get_child("0:CurrentState")
            self._current[key] = current, await current.get_child("0:Id")
        for name, number in EVENT_TYPES.items():
            self._generators[name] = await server.get_event_generator(ua.NodeId(number, vision), system)
        await server.nodes.server.add_reference(system, ua.ObjectIds.HasNotifier)
        await self._build_machinery(methods)

    async def _build_machinery(self, methods: Methods) -> None:
        server, own, machinery = self._server, self._models.own, self._models.machinery
        kind = server.get_node(ua.NodeId(MACHINERY_MANAGEMENT_TYPE, machinery))
        path, name = ua.NodeId("ResultManagement", own), f"{machinery}:ResultManagement"
        # The library gives all the optional members or none, so those that are not offered are taken out.
        kept = (await instantiate(server.nodes.objects, kind, path, name, ua.LocalizedText(path.Identifier)))[
            0
        ]
        offered: dict[str, Callable[..., Outputs]] = {
            "GetLatestResult": methods.get_latest_result,
            "GetResultById": methods.get_machinery_result_by_id,
        }
        for member in await kept.get_children():
            if method := offered.get((await member.read_browse_name()).Name):
                _link(server, member, method)
            else:
                await server.delete_nodes([member], recursive=True)
        abstract = server.get_node(ua.NodeId(MACHINERY_EVENT_TYPE, machinery))
        concrete = await abstract.add_object_type(
            ua.NodeId("ResultReadyEventType", own), f"{own}:ResultReadyEventType"
        )
        self._generators["Machinery"] = await server.get_event_generator(concrete, kept)
        await server.nodes.server.add_reference(kept, ua.ObjectIds.HasNotifier)

    async def show(self, now: Json) -> None:
        for key, (state, state_id) in self._current.items():
            if self._shown.get(key) != now[key]:
                self._shown[key] = now[key]
                await state.write_value(ua.LocalizedText(now[key]))
                await state_id.write_value(ua.NodeId(STATES[now[key]], self._models.vision))

    async def tell(self, news: Json) -> None:
        for kind, job in news["events"]:
            await self._emit(kind, {"JobId": structure(self._models.vision, results.JOB_ID, Id=job)})
        for result in news["results"]:
            await self._emit("ResultReady", results.vision_fields(self._models, result))
            await self._emit("Machinery", {"Result": results.machinery_result(self._models, result)})

    async def _emit(self, kind: str, fields: Json) -> None:
        generator = self._generators[kind]
        for name, value in fields.items():
            variant = results.as_variant(value)
            generator.event.add_property(name, variant.Value, variant.VariantType)
        # The library does not pass an event up to the server's own object, where most clients listen.
        for notifier in (generator.event.SourceNode, ua.NodeId(ua.ObjectIds.Server)):
            generator.event.emitting_node = notifier
            await generator.trigger(message=kind.replace("Machinery", "ResultReady"))
