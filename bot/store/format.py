"""Format versions. A record of a newer format is refused and left as it is."""

import json
from typing import TypeVar, get_args

from pydantic import ValidationError

from workers.config.errors import UserError
from workers.config.model import Model

RecordT = TypeVar("RecordT", bound=Model)


class UnreadableRecordError(UserError):
    """A record is damaged, or was written by a newer version."""


def parse_record(model: type[RecordT], data: bytes | str, name: str) -> RecordT:
    """Open a stored record, whose model lists the formats that it reads in a `format: Literal[...]` field."""
    try:
        return model.model_validate_json(data)
    except ValidationError as error:
        known = max(get_args(model.model_fields["format"].annotation))
        if any(problem["loc"] == ("format",) for problem in error.errors()):
            found = json.loads(data)["format"]
            message = f"{name} has format {found}, and this program reads up to {known}; upgrade xla-bisect."
        else:
            message = f"{name} is damaged and was left as it is; restore it from a backup, or start a new one."
        raise UnreadableRecordError(message) from None
