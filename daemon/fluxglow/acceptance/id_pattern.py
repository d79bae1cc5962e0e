"""A recipe's regular expression for its parts' ids.

Pydantic's engine takes linear time, so no pattern and no id can stall the line, as they could with `re`.
"""

from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema


@lru_cache(256)
def _validator(pattern: str) -> SchemaValidator:
    SchemaValidator(core_schema.str_schema(pattern=pattern))  # alone, so that `a)|(b` cannot undo the anchors
    return SchemaValidator(core_schema.str_schema(pattern=f"(?i)^(?:{pattern})$"))


def checked_pattern(pattern: str) -> str:
    try:
        _validator(pattern)
    except SchemaError as error:
        problem = str(error).rpartition("error: ")[2]
        raise ValueError(f"is no regular expression ({problem}); write one such as 'SN-[0-9]{{4}}'") from None
    return pattern


def fits(pattern: str, part: str) -> bool:
    """The whole id must match, in any letter case."""
    return _validator(pattern).isinstance_python(part)
