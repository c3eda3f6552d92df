"""The smoke test against the XLA plugin that JAX ships, where that is installed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from workers.presets import smoke_test_command


@pytest.fixture
def smoke_test(gpu):
    plugins = [path for folder in sys.path for path in Path(folder).glob("jax_plugins/xla_cuda*/xla_cuda_plugin.so")]
    if not plugins:
        pytest.skip("JAX's CUDA plugin is not installed")

    def run(visible):
        env = os.environ | {"PJRT_LIBRARY_PATH": str(plugins[0]), "CUDA_VISIBLE_DEVICES": visible}
        done = subprocess.run(["sh", "-c", smoke_test_command()], env=env, capture_output=True, text=True)
        print(done.stdout, done.stderr)
        return done

    return run


def test_a_real_plugin_passes_with_a_gpu(smoke_test, gpu):
    done = smoke_test(gpu.uuid)
    assert done.returncode == 0
    assert "The plugin's client sees 1 device(s)." in done.stdout


def test_a_real_plugin_loads_but_fails_with_the_gpu_hidden(smoke_test):
    done = smoke_test("")
    assert done.returncode == 1
    assert "GetPjrtApi returned version" in done.stdout
    assert "No GPU is visible" in done.stderr
