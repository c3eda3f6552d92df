"""Which preset and which nightlies `init` chooses."""

import re

import pytest

from tests.pins.samples import A, archive, consumer
from tests.support.cli import xla_bisect
from workers.config.loading import load_settings

PINNED = {"WORKSPACE": archive()}
PYTORCH = {"torch_xla/csrc/BUILD": "", "bazel/dependencies.bzl": ""}
CUDA = {".bazelrc": "import %workspace%/gpu.bazelrc\n", "gpu.bazelrc": "common:cuda --define=cuda=1\n"}
CLONE = "git clone --depth=1 https://github.com/openxla/xla.git\nbazel test //...\n"


@pytest.fixture
def init(tmp_path):
    def run(files):
        consumer(tmp_path / "model.git", PINNED | files)
        assert xla_bisect("init", "model.git", cwd=tmp_path).returncode == 0
        return load_settings(tmp_path / "xla-bisect.toml").repos["local/model"]

    return run


def scheduled(**steps):
    return {
        f".github/workflows/{name}.yml": f"on:\n  schedule:\n    - cron: 0 0 * * *\njobs:\n  job:\n    {step}\n"
        for name, step in steps.items()
    }


@pytest.mark.parametrize(
    ("files", "preset", "flags"),
    [
        ({"build/build.py": "", "jaxlib/tools/BUILD.bazel": ""}, "jax", None),
        (PYTORCH, "pytorch-xla", None),
        (PYTORCH | CUDA, "pytorch-xla-cuda", None),
        ({"openxla/bazelrc/upstream/.bazelrc": "", ".github/workflows/_build.yaml": ""}, "pjrt-artifacts", None),
        ({"lib/xla.ex": "", "extension/BUILD": ""}, "elixir-xla", None),
        ({"zml/BUILD.bazel": "", "MODULE.bazel": ""}, "zml", None),
        (CUDA, "bazel-consumer", None),
        ({".bazelrc": "# build:cuda --old\nbuild:cuda_clang --new\nimport %workspace%/.bazelrc"}, "bazel-consumer", []),
    ],
)
def test_the_preset_is_the_projects_own_and_asks_for_no_config_that_is_missing(init, files, preset, flags):
    repo = init(files)
    assert (repo.preset, repo.flags) == (preset, flags)


def test_only_nightlies_that_build_xla_are_switched_on(init):
    workflows = scheduled(
        called="uses: ./.github/workflows/build.yml",
        docs="run: make html && pytest docs",
        label="name: Label bazel issues",
        silent_head="run: ./ci/head.sh",
    )
    scripts = {"ci/build.sh": "bazel --batch build //...", "ci/head.sh": CLONE, "Makefile": "html:\n\tsphinx-build"}
    repo = init(workflows | scripts | {".github/workflows/build.yml": "run: bash ci/build.sh"})
    assert (repo.nightly, repo.nightly_commit_pattern) == (["called.yml"], None)


def test_nightlies_that_track_xlas_head_get_the_pattern_that_reads_its_commit(init):
    variable = "env:\n      XLA_COMMIT: ${{ needs.head.outputs.commit }}\n    run: ci/head.sh"
    scripts = {"ci/head.sh": CLONE, "ci/say.sh": 'echo "XLA commit: $(git log -1 --format=%H)"\n'}
    repo = init(scheduled(echo="run: ci/head.sh && ci/say.sh", variable=variable) | scripts)
    assert repo.nightly == ["echo.yml", "variable.yml"]
    log = f"XLA commit: {A}\n  ROCM_XLA_COMMIT: {'f' * 40}\n  XLA_COMMIT: {A}\n"
    assert re.findall(repo.nightly_commit_pattern, log) == [A, A]


def test_a_run_with_nothing_to_run_reads_the_config_in_this_folder_and_says_so(tmp_path, upstream):
    (tmp_path / "xla-bisect.toml").write_text(
        f'[repos."a/b"]\nupstream = "{upstream.path}"\nbuild = "touch {tmp_path}/ran"'
    )
    verify = ("verify", upstream.commits[1], "--state", "state")
    assert "Using" not in xla_bisect(*verify, "--upstream", upstream.path, "--build", "true", cwd=tmp_path).stderr
    assert not (tmp_path / "ran").exists()
    assert xla_bisect(*verify, cwd=tmp_path).stderr.startswith(f"Using {tmp_path}/xla-bisect.toml")
    assert (tmp_path / "ran").exists()
