"""Sparkplug B payloads. The field numbers are those of Eclipse Tahu's `sparkplug_b.proto`."""

import time
from collections.abc import Mapping
from enum import IntEnum
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessages

REBIRTH = "Node Control/Rebirth"


class DataType(IntEnum):
    INT64 = 4
    DOUBLE = 10
    BOOLEAN = 11
    STRING = 12
    DATETIME = 13  # milliseconds since 1970, in UTC


Metrics = dict[str, tuple[DataType, bool | float | str | None]]

_VALUE_FIELDS = {
    DataType.INT64: "long_value",
    DataType.DOUBLE: "double_value",
    DataType.BOOLEAN: "boolean_value",
    DataType.STRING: "string_value",
    DataType.DATETIME: "long_value",
}


def _payload_class() -> Any:
    """With only the fields that are used here. Protobuf passes over any others."""
    file = FileDescriptorProto(name="sparkplug_b.proto")
    metric, payload = file.message_type.add(name="Metric"), file.message_type.add(name="Payload")
    for message, number, name, kind in (
        (payload, 1, "timestamp", Field.TYPE_UINT64),
        (payload, 3, "seq", Field.TYPE_UINT64),
        (metric, 1, "name", Field.TYPE_STRING),
        (metric, 3, "timestamp", Field.TYPE_UINT64),
        (metric, 4, "datatype", Field.TYPE_UINT32),
        (metric, 7, "is_null", Field.TYPE_BOOL),
        (metric, 11, "long_value", Field.TYPE_UINT64),
        (metric, 13, "double_value", Field.TYPE_DOUBLE),
        (metric, 14, "boolean_value", Field.TYPE_BOOL),
        (metric, 15, "string_value", Field.TYPE_STRING),
    ):
        message.field.add(name=name, number=number, type=kind, label=Field.LABEL_OPTIONAL)
    payload.field.add(
        name="metrics", number=2, type=Field.TYPE_MESSAGE, type_name=".Metric", label=Field.LABEL_REPEATED
    )
    return GetMessages([file])["Payload"]


_Payload = _payload_class()


def encode(metrics: Mapping[str, tuple[DataType, object]], seq: int | None) -> bytes:
    now = time.time_ns() // 1_000_000
    payload = _Payload(timestamp=now, seq=seq)
    for name, (kind, value) in metrics.items():
        held = {"is_null": True} if value is None else {_VALUE_FIELDS[kind]: value}
        payload.metrics.add(name=name, timestamp=now, datatype=kind, **held)
    return bytes(payload.SerializeToString())


def asks_for_rebirth(data: bytes) -> bool:
    try:
        return any(each.name == REBIRTH and each.boolean_value for each in _Payload.FromString(data).metrics)
    except DecodeError:
        return False
