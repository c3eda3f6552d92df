"""The control worker's settings, shared through Redis so that `submit` needs no config of its own."""

from redis import Redis

from workers.config.settings import Settings
from workers.config.variables import Variables
from workers.presets.recipes import with_address
from workers.queue.connection import key

_KEY = key("settings")


def with_addresses(settings: Settings, variables: Variables) -> Settings:
    """The settings with every repository's `url` filled in."""
    repos = {name: with_address(name, repo, variables) for name, repo in settings.repos.items()}
    return settings.but(repos=repos)


def share_settings(redis: Redis, settings: Settings, variables: Variables) -> None:
    """Put the settings into Redis."""
    redis.set(_KEY, with_addresses(settings, variables).model_dump_json(exclude_defaults=True))


def served_settings(redis: Redis) -> Settings | None:
    """The settings that the service shared, if it has run."""
    data = redis.get(_KEY)
    return Settings.model_validate_json(data) if data else None
