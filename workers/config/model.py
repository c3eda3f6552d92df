"""The base of every value that is stored or sent as JSON, and how its format grows."""

import hashlib
import json
from typing import Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, field_serializer

T = TypeVar("T")
NEWEST_FORMAT = 3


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
    """A whole stored record. Every released format opens, and the newest is written."""

    format: Literal[1, 2, 3] = 3

    @field_serializer("format")
    def _as_newest(self, stored: int) -> int:
        return NEWEST_FORMAT


def added(default: T) -> T:
    """Declares a later field of a model that is digested. At its default it is not written, so old digests hold."""
    return Field(default=default, exclude_if=lambda value: value == default)


def digest(*parts: object) -> str:
    """A stable name for JSON values and models."""
    plain = [part.model_dump(mode="json") if isinstance(part, BaseModel) else part for part in parts]
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:32]
