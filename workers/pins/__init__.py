"""What a consumer pins, and what XLA itself pins, read from git objects. Nothing in them is executed."""

from workers.pins.changes import other_changes
from workers.pins.dependencies import dependency_of, dependency_pins
from workers.pins.find import find_pin
from workers.pins.model import DependencyPin, NoPinError, Pin, PinCopy
from workers.pins.patch_files import load_patches
from workers.pins.projects import Projects
from workers.pins.urls import repository_url

__all__ = [
    "DependencyPin",
    "NoPinError",
    "Pin",
    "PinCopy",
    "Projects",
    "dependency_of",
    "dependency_pins",
    "find_pin",
    "load_patches",
    "other_changes",
    "repository_url",
]
