"""The stand-in GitHub. Every reply that it gave during a test is checked against GitHub's published schemas."""

import json
from contextlib import contextmanager

import pytest

from demo.github.server import StandIn


def assert_valid_replies(github):
    from githubkit_schemas.v2022_11_28 import models  # slow to import, and most tests have no use for it

    bodies = {
        (reply.schema, json.dumps(item))
        for _, reply in github.exchanges
        if reply and reply.schema
        for item in (reply.body if isinstance(reply.body, list) else [reply.body])
    }
    for schema, body in bodies:
        getattr(models, schema).model_validate_json(body, strict=True)


@contextmanager
def checked_stand_in():
    with StandIn() as github:
        yield github
    assert_valid_replies(github)


@pytest.fixture
def github():
    with checked_stand_in() as stand_in:
        yield stand_in


@pytest.fixture(scope="module")
def shared_github():
    """For a module whose tests share one running service."""
    with checked_stand_in() as stand_in:
        yield stand_in
