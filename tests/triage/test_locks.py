"""Lock and freeze files, as their tools write them."""

import pytest

from bot.history.locks import read_lock
from workers.config.errors import UserError

FILES = {
    "pip freeze": "Flax==0.10.0\nml_dtypes==0.5.0\nown @ file:///src/own\n",
    "pip list": "Package   Version\n--------- -------\nFlax      0.10.0\nml_dtypes 0.5.0\n",
    "uv export": "flax==0.10.0 \\\n    --hash=sha256:00\n    # via own\nml-dtypes==0.5.0\n"
    "colorama==0.4.6 ; sys_platform == 'win32'\n",
    "uv.lock": '[[package]]\nname = "flax"\nversion = "0.10.0"\n\n'
    '[[package]]\nname = "ml-dtypes"\nversion = "0.5.0"\n\n'
    '[[package]]\nname = "own"\nversion = "1"\nsource = { editable = "." }\n',
    "poetry.lock": '[[package]]\nname = "flax"\nversion = "0.10.0"\n\n'
    '[[package]]\nname = "ml_dtypes"\nversion = "0.5.0"\n\n'
    '[[package]]\nname = "colorama"\nversion = "0.4.6"\nmarkers = "sys_platform == \'win32\'"\n',
    "pylock.toml": '[[packages]]\nname = "flax"\nversion = "0.10.0"\n\n'
    '[[packages]]\nname = "ml-dtypes"\nversion = "0.5.0"\n',
}


@pytest.mark.parametrize("name", FILES)
def test_each_form_gives_the_same_environment(name):
    installation, left_out = read_lock(name, FILES[name])
    assert installation.packages == (("flax", "0.10.0"), ("ml-dtypes", "0.5.0"))
    assert left_out == (["own"] if name in ("pip freeze", "uv.lock") else [])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "pins no package"),
        ("a==1\nA==2", "two versions"),
        ("a==1.*", "no exact version"),
        ("[[package]]\n=", "no lock"),
        ('[[package]]\nname = "zoë"\nversion = "1"', "'zoë' is no package's name"),
    ],
)
def test_what_names_no_one_environment_is_refused(text, said):
    with pytest.raises(UserError, match=said):
        read_lock("file", text)
