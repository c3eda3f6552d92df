"""The smoke test against a small compiled plugin and driver. tests/gpu runs it against real ones."""

import os
import subprocess
from pathlib import Path

import pytest

from workers.diagnosis import diagnose_text
from workers.presets import smoke_test_command

SOURCE = Path(__file__).with_name("stand_in.c")


@pytest.fixture
def smoke_test(tmp_path):
    def run(*defines, gpus=1, plugin="plugin.so"):
        for name, options in {"plugin.so": defines, "libcuda.so.1": [f"-DGPUS={gpus}"]}.items():
            subprocess.run(["gcc", "-shared", "-fPIC", *options, SOURCE, "-o", tmp_path / name], check=True)
        variables = {
            "LD_LIBRARY_PATH": str(tmp_path),
            "XLA_BISECT_OUT": str(tmp_path),
            "PJRT_LIBRARY_PATH": plugin and str(tmp_path / plugin),
        }
        command = ["sh", "-c", smoke_test_command()]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)

    return run


def test_passes_when_the_plugin_makes_a_client_with_devices(smoke_test):
    done = smoke_test()
    assert done.returncode == 0
    assert done.stdout.splitlines() == [
        "GetPjrtApi returned version 0.54.",
        "The driver sees 1 GPU(s).",
        "The plugin's client sees 2 device(s).",
    ]


def test_no_visible_gpu_fails_and_is_blamed_on_the_machine(smoke_test):
    done = smoke_test(gpus=0)
    assert done.returncode == 1
    assert "No GPU is visible" in done.stderr
    assert diagnose_text(done.stdout + done.stderr).infrastructure


@pytest.mark.parametrize(
    ("define", "error"),
    [
        ("-DUNDEFINED", "undefined symbol: cudnn_symbol"),
        ("-DGetPjrtApi=Other", "GetPjrtApi is not exported by plugin.so"),
        ("-DRETURN_NULL", "GetPjrtApi returned null"),
        ('-DCLIENT_ERROR="platform not registered"', "PJRT_Client_Create failed: platform not registered"),
        ("-DDEVICES=0", "lists no device"),
    ],
)
def test_a_broken_plugin_fails_and_is_not_blamed_on_the_machine(smoke_test, define, error):
    done = smoke_test(define)
    assert done.returncode == 1
    assert error in done.stderr
    assert not diagnose_text(done.stdout + done.stderr).infrastructure


def test_finds_the_plugin_that_the_jax_preset_installed(smoke_test, tmp_path):
    folder = tmp_path / "python/lib/python3.12/site-packages/jax_plugins/xla_cuda12"
    folder.mkdir(parents=True)
    (folder / "xla_cuda_plugin.so").symlink_to(tmp_path / "plugin.so")
    assert smoke_test(plugin="").returncode == 0


def test_says_what_to_set_when_the_build_made_no_library(smoke_test):
    done = smoke_test(plugin="")
    assert done.returncode == 1
    assert "set `target` to the plugin" in done.stderr
