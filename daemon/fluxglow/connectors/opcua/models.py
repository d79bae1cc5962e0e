"""The OPC Foundation's information models, and the structures that they define."""

import gzip
from dataclasses import dataclass
from importlib.resources import files
from typing import Any
from xml.etree import ElementTree

from asyncua import Node, Server, ua

OWN = "urn:fluxglow"
VISION = "http://opcfoundation.org/UA/MachineVision"
MACHINERY = "http://opcfoundation.org/UA/Machinery/Result/"
MACHINERY_TIMES, MACHINERY_META_DATA, MACHINERY_RESULT = 3006, 3007, 3008  # its data types' nodes


@dataclass(frozen=True)
class Namespaces:
    """The namespaces' indexes."""

    own: int
    vision: int
    machinery: int


def structure(namespace: int, number: int, **fields: object) -> Any:
    """By its data type's node id, since both models use some of the same names."""
    return ua.extension_objects_by_datatype[ua.NodeId(number, namespace)](**fields)


def _importable(name: str) -> str:
    """That model's NodeSet, with what the library would get wrong spelled out for it."""
    packed = files(__package__).joinpath(f"nodesets/Opc.Ua.{name}.NodeSet2.xml.gz").read_bytes()
    root = ElementTree.fromstring(gzip.decompress(packed))
    nodes = {each.get("NodeId"): each for each in root}
    for node in root:
        if node.get("DataType") == "ResultDataType":  # it cannot read such a default value
            for value in node.findall("{*}Value"):
                node.remove(value)
        if (definition := node.find("{*}Definition")) is None:
            continue
        references = node.findall("{*}References")[0]
        for reference in list(references):
            target = nodes.get(reference.text)
            if target is None:
                continue
            if target.get("BrowseName") == "Default Binary":  # it takes the first encoding for that one
                references.remove(reference)
                references.insert(0, reference)
            is_parent = (reference.get("ReferenceType"), reference.get("IsForward")) == (
                "HasSubtype",
                "false",
            )
            if is_parent and not len(definition):  # it makes no structure that only inherits its fields
                definition.extend(target.findall("{*}Definition/{*}Field"))
        for field in definition:
            if field.get("AllowSubTypes") == "true":  # such a field is sent wrapped, with its type's id
                field.set("DataType", f"i={ua.ObjectIds.Structure}")
    return ElementTree.tostring(root, encoding="unicode")


async def import_models(server: Server) -> Namespaces:
    """The station's own namespace is always number 2, so that a PLC can be given plain node ids."""
    own = await server.register_namespace(OWN)
    for name in ("MachineVision", "Machinery.Result"):
        await server.import_xml(xmlstring=_importable(name))
    models = Namespaces(
        own, await server.get_namespace_index(VISION), await server.get_namespace_index(MACHINERY)
    )
    await _declare_subtypes(server.get_node(ua.NodeId(MACHINERY_RESULT, models.machinery)))
    return models


async def _declare_subtypes(result_type: Node) -> None:
    """The library has made its class, so clients can now be told of its first field as the model has it."""
    declared = await result_type.read_data_type_definition()
    assert isinstance(declared, ua.StructureDefinition)
    declared.StructureType = ua.StructureType.StructureWithSubtypedValues
    declared.Fields[0].DataType = ua.NodeId(MACHINERY_META_DATA, result_type.nodeid.NamespaceIndex)
    declared.Fields[0].IsOptional = True  # which in such a structure means that subtypes are allowed
    await result_type.write_data_type_definition(declared)
