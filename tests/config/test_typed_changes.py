"""`make lint` must notice a misspelt name wherever a value is changed by keyword."""

import subprocess
import sys

import pytest

from tests.support.cli import ROOT

PROGRAM = """
from workers.config.model import Model

class Base(Model):
    count: int = 0

class Child(Base):
    name: str = ""

Child().but(count=1, name="right")
Child().but(nmae="misspelt")
Child().but(count="wrong type")
Child().model_copy(update={"nmae": "unchecked"})
"""


@pytest.mark.slow
def test_mypy_checks_the_names_and_types_of_changes(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    done = subprocess.run([sys.executable, "-m", "mypy", program], cwd=ROOT, capture_output=True, text=True)
    assert [line.split(":")[1] for line in done.stdout.splitlines() if ": error: " in line] == ["11", "12", "13"]
