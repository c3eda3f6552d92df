import importlib
import pkgutil

import pytest

from config.moved import MODULES, NAMES


def test_a_released_module_is_the_one_that_took_its_place():
    assert [
        old for old, new in MODULES.items() if importlib.import_module(old) is not importlib.import_module(new)
    ] == []


def test_every_released_name_is_found_and_no_other():
    for module, names in NAMES.items():
        for name in names:
            assert pkgutil.resolve_name(f"{module}:{name}") is not None
        with pytest.raises(AttributeError, match="no attribute 'Absent'"):
            pkgutil.resolve_name(f"{module}:Absent")


def test_a_renamed_class_of_a_moved_module_is_imported_as_it_was():
    from bot.inquiry.crew import Crew

    from bot.inquiry.slot_planner import SlotPlanner

    assert Crew is SlotPlanner
