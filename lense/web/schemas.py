"""The base of the API's JSON request bodies."""

from typing import Any

from pydantic import BaseModel, model_validator


class RequestBody(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _drop_null_fields(cls, fields: Any) -> Any:
        """Treat null as omitted: scripts and generated clients send it for unset arguments."""
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value is not None or name not in cls.model_fields}
