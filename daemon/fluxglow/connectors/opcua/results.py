"""A result in the structures of Machine Vision and of Machinery Result. Both take `Desk`'s summary of it."""

from datetime import datetime, timedelta
from typing import Any

from asyncua import ua

from fluxglow.connectors.opcua.desk import Json
from fluxglow.connectors.opcua.models import (
    MACHINERY_META_DATA,
    MACHINERY_RESULT,
    MACHINERY_TIMES,
    Namespaces,
    structure,
)

COMPLETED = 1  # a result's state
# The numbers of the data types' nodes in Machine Vision.
JOB_ID, RESULT_ID, MEAS_ID, PART_ID, PRODUCT_ID = 3016, 3021, 3015, 3004, 3003
EXTERNAL_RECIPE, INTERNAL_RECIPE, CONFIGURATION, TIMES, RESULT = 3002, 3013, 3008, 3005, 3006
# What a method gives beside an error, since its outputs have no null.
NO_RESULT: Json = {
    **dict.fromkeys(("id", "part", "part_number", "recipe", "model", "reasons"), ""),
    **dict.fromkeys(("sequence", "evaluation", "processing_ms"), 0),
    **{"time": "1970-01-01T00:00:00Z", "simulated": False},
}


def _times(result: Json) -> Json:
    end, spent_ms = datetime.fromisoformat(result["time"]), float(result["processing_ms"])
    return {
        "StartTime": end - timedelta(milliseconds=spent_ms),
        "EndTime": end,
        "ProcessingDuration": spent_ms,
    }


def _content(result: Json) -> list[ua.Variant]:
    return [
        ua.Variant(result["evaluation"], ua.VariantType.Int32),
        ua.Variant(result["sequence"], ua.VariantType.UInt64),
        ua.Variant(result["reasons"], ua.VariantType.String),
    ]


def vision_fields(models: Namespaces, result: Json) -> Json:
    """In the order in which `GetResultComponentsById` gives them, after `ResultId`."""

    def named(number: int, text: str) -> Any:
        return structure(models.vision, number, Id=text)

    return {
        "ResultId": named(RESULT_ID, result["id"]),
        "IsPartial": False,
        "IsSimulated": result["simulated"],
        "ResultState": COMPLETED if result["id"] else 0,
        "MeasId": named(MEAS_ID, ""),
        "PartId": named(PART_ID, result["part"]),
        "ExternalRecipeId": named(EXTERNAL_RECIPE, result["part_number"]),
        "InternalRecipeId": named(INTERNAL_RECIPE, result["recipe"]),
        "ProductId": named(PRODUCT_ID, result["part_number"]),
        "ExternalConfigurationId": named(CONFIGURATION, ""),
        "InternalConfigurationId": named(CONFIGURATION, result["model"]),
        "JobId": named(JOB_ID, result["id"]),
        "CreationTime": datetime.fromisoformat(result["time"]),
        "ProcessingTimes": structure(models.vision, TIMES, **_times(result)),
        "ResultContent": _content(result),
    }


def vision_result(models: Namespaces, result: Json) -> Any:
    return structure(models.vision, RESULT, **vision_fields(models, result))


def machinery_result(models: Namespaces, result: Json) -> Any:
    about = structure(
        models.machinery,
        MACHINERY_META_DATA,
        ResultId=result["id"],
        IsPartial=False,
        IsSimulated=result["simulated"],
        ResultState=COMPLETED if result["id"] else 0,
        PartId=result["part"],
        ExternalRecipeId=result["part_number"],
        InternalRecipeId=result["recipe"],
        ProductId=result["part_number"],
        InternalConfigurationId=result["model"],
        JobId=result["id"],
        CreationTime=datetime.fromisoformat(result["time"]),
        ProcessingTimes=structure(models.machinery, MACHINERY_TIMES, **_times(result)),
        ResultEvaluation=result["evaluation"],
        ResultEvaluationDetails=ua.LocalizedText(result["reasons"]),
    )
    return structure(models.machinery, MACHINERY_RESULT, ResultMetaData=about, ResultContent=_content(result))


def as_variant(value: Any) -> ua.Variant:
    """A number here is an error code or a state, and a list is a result's content."""
    if isinstance(value, ua.Variant):
        return value
    if isinstance(value, list):
        return ua.Variant(value, ua.VariantType.Variant)
    return ua.Variant(value, ua.VariantType.Int32) if type(value) is int else ua.Variant(value)
