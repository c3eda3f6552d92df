"""`Question` is the one list of what can be asked. Each way in must reach all of it."""

import inspect

from bot.cli import run, submit
from bot.cli.options import question_in
from bot.record.request import Question


def fields_reached_by(command):
    return set(question_in(dict.fromkeys(inspect.signature(command).parameters)))


def test_each_field_has_a_flag():
    # The mode follows from the other flags, and `verify` is a command of its own beside `run`.
    assert fields_reached_by(submit.command) == set(Question.model_fields) - {"mode"}
    assert fields_reached_by(run.command) == set(Question.model_fields) - {"mode", "revision"}
