"""The methods of the two models. Each takes and gives the arguments that its specification lists."""

from typing import Any

from asyncua import ua

from fluxglow.connectors.handshake import Refusal
from fluxglow.connectors.opcua import results
from fluxglow.connectors.opcua.models import Namespaces, structure
from fluxglow.connectors.opcua.results import NO_RESULT
from fluxglow.connectors.opcua.sessions import Call, calling

# The specifications keep the positive errors for themselves. A refused job gives its refusal, negated.
NOT_FOUND, NOT_OFFERED = -10, -11
NO_HANDLE = ua.Variant(0, ua.VariantType.UInt32)  # results are kept for ever, so none need be held
MOST_LISTED = 100  # in one answer

Outputs = list[Any]


def _id_of(given: Any) -> str:
    """The library checks no structure's type. An id taken for none would choose the default recipe."""
    if hasattr(given, "Id"):
        return str(given.Id or "").strip()
    if given.Body if isinstance(given, ua.ExtensionObject) else given:
        raise ua.UaStatusCodeError(ua.StatusCodes.BadInvalidArgument)
    return ""


class Methods:
    def __init__(self, models: Namespaces, call: Call) -> None:
        self._models, self._call = models, call

    def halt(self, *_cause: Any) -> Outputs:
        self._call("halt", True)
        return [0]

    def reset(self, *_cause: Any) -> Outputs:
        self._call("halt", False)
        return [0]

    def stop(self, *_cause: Any) -> Outputs:
        self._call("let_go")
        return [0]

    def start_single_job(self, _meas: Any, part: Any, recipe: Any, product: Any, parameters: Any) -> Outputs:
        first = next(iter(parameters), 1) if isinstance(parameters, list) else parameters or 1
        view, job, refusal = getattr(first, "Value", first), "", Refusal.BAD_VIEW
        if type(view) is int and 0 <= view <= 0xFFFF:
            part_number = _id_of(recipe) or _id_of(product)
            job, refusal = self._call("start_job", calling.get(), _id_of(part), view, part_number)
        return [structure(self._models.vision, results.JOB_ID, Id=job), -refusal]

    def start_continuous(self, *_job: Any) -> Outputs:
        """Each part must be named and held, so there is no such mode."""
        return [structure(self._models.vision, results.JOB_ID, Id=""), NOT_OFFERED]

    def get_result_by_id(self, result_id: Any, _timeout: Any) -> Outputs:
        found = self._call("result", _id_of(result_id))
        return [NO_HANDLE, results.vision_result(self._models, found or NO_RESULT), 0 if found else NOT_FOUND]

    def get_result_components_by_id(self, result_id: Any, _timeout: Any) -> Outputs:
        found = self._call("result", _id_of(result_id))
        _, *components = results.vision_fields(self._models, found or NO_RESULT).values()
        return [False, NO_HANDLE, *components, 0 if found else NOT_FOUND]

    def get_result_list_filtered(self, state: int, *given: Any) -> Outputs:
        *ids, most, start, _timeout = given
        meas, part, part_number, recipe, configuration, model, product, job = map(_id_of, ids)
        wanted = (
            ("part_number", part_number),
            ("part_number", product),
            ("recipe", recipe),
            ("model", model),
        )
        possible = state in (0, results.COMPLETED) and not (meas or configuration)
        found = [
            each
            for each in (self._call("results", part, job) if possible else [])
            if all(value in ("", each[key]) for key, value in wanted)
        ][start:]
        listed = [
            results.vision_result(self._models, each)
            for each in found[: min(most or MOST_LISTED, MOST_LISTED)]
        ]
        count = ua.Variant(len(listed), ua.VariantType.UInt32)
        return [
            len(listed) == len(found),
            count,
            NO_HANDLE,
            ua.Variant(listed, ua.VariantType.ExtensionObject),
            0,
        ]

    def get_latest_result(self, _timeout: Any) -> Outputs:
        return self._machinery(None)

    def get_machinery_result_by_id(self, result_id: Any, _timeout: Any) -> Outputs:
        return self._machinery(str(result_id or "").strip())

    def _machinery(self, key: str | None) -> Outputs:
        found = self._call("result", key)
        return [
            NO_HANDLE,
            results.machinery_result(self._models, found or NO_RESULT),
            0 if found else NOT_FOUND,
        ]
