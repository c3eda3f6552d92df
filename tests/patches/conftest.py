import pytest

from tests.pins.samples import consumer, with_entry
from workers.patches import apply_patches
from workers.trial import Patch

FILES = {"src/f": "".join(f"{letter}\n" for letter in "abcdefghij"), "run": "#!/bin/sh\n", "two words": "a\n"}


@pytest.fixture(scope="session")
def outside(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    (folder / "file").write_text("a\n")
    return folder


@pytest.fixture(scope="session")
def tree(tmp_path_factory, outside):
    repository, commit = consumer(tmp_path_factory.mktemp("xla"), FILES)
    commit = with_entry(repository, commit, "120000", str(outside), "door")
    commit = with_entry(repository, commit, "120000", str(outside / "file"), "link")
    return repository, with_entry(repository, commit, "160000", commit, "module")


@pytest.fixture(params=["patch", "git", "bazel"])
def tool(request):
    return request.param


@pytest.fixture(scope="session")
def apply(tree):
    def run(tool, *texts, args=("-p1",)):
        patches = [Patch(name=f"{n}.diff", content=text.encode(), tool=tool, args=args) for n, text in enumerate(texts)]
        return apply_patches(*tree, patches)

    return run
