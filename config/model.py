"""The base of every value that is stored or sent as JSON, and how its format grows."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from typing import Literal, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, field_serializer
from pydantic.fields import FieldInfo

T = TypeVar("T")
NEWEST_FORMAT = 2


class Model(BaseModel):
    # Deferred building keeps the commands that need few models quick to start.
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", defer_build=True)

    def but(self, **changes: object) -> Self:
        """A copy with some fields changed. tools/typed_changes.py lets mypy check them."""
        return self.model_copy(update=changes)


class Value(Model):
    """An immutable model; hashable when its fields are."""

    model_config = ConfigDict(frozen=True)


class Versioned(Model):
    """A whole stored record. It is written as format 1 while it holds nothing that a reader of format 1 lacks."""

    format: Literal[1, 2] = 1

    @field_serializer("format")
    def _oldest_that_fits(self, stored: int) -> int:
        return NEWEST_FORMAT if _needs_format_2(self) else 1


def added(default: T) -> T:
    """Declares a field that format 1 lacks. At its default it is not written, so it changes no digest."""
    return Field(default=default, exclude_if=lambda value: value == default)


@dataclass(frozen=True)
class Format1Values:
    """In `Annotated`, marks a field of format 1 that has gained values. These are the ones that it had."""

    values: tuple[object, ...]


def digest(*parts: object) -> str:
    """A stable name for JSON values and models."""
    plain = [part.model_dump(mode="json") if isinstance(part, BaseModel) else part for part in parts]
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:32]


def _needs_format_2(value: object) -> bool:
    """Runs at every save, over every trial, so it is written with plain loops."""
    if not isinstance(value, Model):
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
        return any(map(_needs_format_2, items))
    for name, field in _growing_fields(type(value)).items():
        inner = getattr(value, name)
        if field.exclude_if:
            if not field.exclude_if(inner):
                return True
        elif (field.metadata and _is_new(field, inner)) or (inner and _needs_format_2(inner)):
            return True
    return False


def _is_new(field: FieldInfo, value: object) -> bool:
    return any(value not in mark.values for mark in field.metadata if isinstance(mark, Format1Values))


@cache
def _growing_fields(model: type[BaseModel]) -> dict[str, FieldInfo]:
    """The fields that can hold something new. Passing over the others saves a walk through thousands of commits."""

    def grows(kind: object) -> bool:
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            return bool(_growing_fields(kind))
        return any(map(grows, get_args(kind)))

    return {
        name: field
        for name, field in model.model_fields.items()
        if field.exclude_if or grows(field.annotation) or any(isinstance(m, Format1Values) for m in field.metadata)
    }
