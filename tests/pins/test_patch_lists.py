import pytest

from tests.pins.samples import A, archive, consumer, override, with_entry
from workers.config.errors import UserError
from workers.pins import find_pin, load_patches

PATCHES = {"p/a.patch": "first", "p/b.patch": "second", "p/unlisted.patch": "never"}
LIST = 'patches = ["//p:b.patch", Label("@//p:a.patch")], '


@pytest.fixture
def patches_of(tmp_path):
    def load(files):
        repository, commit = consumer(tmp_path, files)
        return load_patches(repository, commit, find_pin(repository, commit))

    return load


@pytest.mark.parametrize(
    ("rule", "tool", "args"),
    [
        (archive(A, LIST), "bazel", ("-p0",)),
        (archive(A, LIST + 'patch_args = ["-p1"]'), "bazel", ("-p1",)),
        (archive(A, LIST + 'patch_args = ["-l", "-p", "1"]'), "patch", ("-l", "-p1")),
        (archive(A, LIST + 'patch_tool = "patch", patch_args = ["-p1"]'), "patch", ("-p1",)),
        (archive(A, LIST + 'patch_tool = "git", patch_args = ["apply", "--recount"]'), "git", ("--recount",)),
        (archive(A, 'patch_file = ["p/b.patch", "p/a.patch"]'), "bazel", ("-p1",)),
        (override(A, 'patch_strip = 2, patches = ["//p:%s.patch" % n for n in ["b", "a"]]'), "bazel", ("-p2",)),
    ],
)
def test_patches_come_in_the_rules_order_with_its_tool(patches_of, rule, tool, args):
    found = [(p.name, p.content, p.tool, p.args) for p in patches_of({"x/repo.bzl": rule, **PATCHES})]
    assert found == [("p/b.patch", b"second", tool, args), ("p/a.patch", b"first", tool, args)]


def test_follows_a_makefile_into_its_patch_script_but_not_into_conditions(pin_of):
    script = (
        'if [ "$arch" = arm ]; then\n git apply $dir/a.patch\nfi\n# git apply unlisted.patch\ngit apply "$dir/b.patch"'
    )
    makefile = f"XLA_REV ?= {A}\nxla:\n\tcd $(DIR) && \\\n\t  bash p/apply-patches.sh\n"
    pin = pin_of({"Makefile": makefile, "p/apply-patches.sh": script, **PATCHES})
    assert (pin.patches, pin.patch_tool) == (("p/b.patch",), "git")
    assert "p/a.patch" in pin.notes[0]


def test_reads_a_patch_command_in_a_makefile(pin_of):
    pin = pin_of({"Makefile": f"XLA_REV = {A}\nxla:\n\t@patch -d $(DIR) -l -p1 < p/a.patch\n", **PATCHES})
    assert (pin.patches, pin.patch_tool, pin.patch_args) == (("p/a.patch",), "patch", ("-l", "-p1"))


def test_takes_the_upstream_patches_kept_beside_an_env_file(pin_of):
    files = dict.fromkeys((f"openxla/patches/{name}.patch" for name in ("upstream/2", "upstream/1", "rocm/1")), "")
    pin = pin_of({"openxla/commits.env": f"XLA_COMMIT={A}", **files})
    assert pin.patches == ("openxla/patches/upstream/1.patch", "openxla/patches/upstream/2.patch")


def test_leaves_a_projects_other_patches_alone(pin_of):
    assert pin_of({".env": f"XLA_COMMIT={A}", "patches/left-pad.patch": ""}).patches == ()


def test_says_what_it_cannot_apply(pin_of):
    pin = pin_of(
        {"WORKSPACE": archive(A, 'patches = ["//p:a.patch"] + more(), patch_cmds = ["sed -i s/a/b/ f", other()]')}
    )
    assert (pin.patches, pin.patch_cmds) == (("p/a.patch",), ("sed -i s/a/b/ f",))
    assert ["computed" in pin.notes[0], "patch_cmds" in pin.notes[1]] == [True, True]


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ('patches = ["//p:gone.patch"]', "lists the patch p/gone.patch, which is not a file there"),
        ('patches = ["//:../config"]', "not a file there"),
        (LIST + 'patch_tool = "python3"', "'python3', which is never run"),
        (LIST + 'patch_args = ["-p1", "--output=x"]', "'--output=x'"),
        (LIST + 'patch_args = ["-ld.."]', "'-ld..'"),
        (LIST + 'patch_args = ["-e"]', "'-e'"),
        (LIST + 'patch_tool = "git", patch_args = ["apply", "--unsafe-paths"]', "'--unsafe-paths'"),
        ("patches = [" + '"//p:a.patch",' * 201 + "]", "more than 200 patches"),
    ],
    ids=lambda value: value[-30:],
)
def test_refuses_what_is_missing_or_not_known_to_be_harmless(patches_of, extra, words):
    with pytest.raises(UserError, match=words):
        patches_of({"WORKSPACE": archive(A, extra), **PATCHES})


def test_a_linked_patch_is_not_read(tmp_path):
    repository, commit = consumer(tmp_path, {"WORKSPACE": archive(A, 'patches = ["//:link"]')})
    commit = with_entry(repository, commit, "120000", str(tmp_path / "config"), "link")
    with pytest.raises(UserError, match="not a file there"):
        load_patches(repository, commit, find_pin(repository, commit))
