"""The base of every value that is stored or sent as JSON."""

import hashlib
import json

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    # Deferred building keeps the commands that need few models quick to start.
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", defer_build=True)


class Value(Model):
    """An immutable model; hashable when its fields are."""

    model_config = ConfigDict(frozen=True)


def digest(*parts: object) -> str:
    """A stable name for JSON values and models."""
    plain = [part.model_dump(mode="json") if isinstance(part, BaseModel) else part for part in parts]
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:32]
