"""A consumer that pins a compiler, which pins jax, which pins XLA: the shape of Reactant and Enzyme-JAX."""

from demo.history import History

LOAD = 'load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")\n'
EDIT_XLA = "sed s/^/edited-/ n > edited"
ERROR = "kernel.cc:1:1: error: use of undeclared identifier 'tile'"


def archive(name, project, commit, more=""):
    address = f'"https://github.com/{project}/archive/{{}}.tar.gz".format({commit})'
    return f'http_archive(name = "{name}", urls = [{address}], {more})'


def jax_files(number, xla):
    return {"n": f"{number}\n", "third_party/xla/revision.bzl": f'XLA_COMMIT = "{xla}"\n', "third_party/xla/BUILD": ""}


def compiler_files(number, jax):
    return {
        "n": f"{number}\n",
        "workspace.bzl": f'JAX_COMMIT = "{jax}"\nXLA_PATCHES = ["""\n    {EDIT_XLA}\n"""]\n',
        "patches/xla.patch": "--- /dev/null\n+++ b/patched\n@@ -0,0 +1 @@\n+yes\n",
        "third_party/jax/workspace.bzl": LOAD
        + 'load("//:workspace.bzl", "JAX_COMMIT")\ndef repo():\n    '
        + archive("jax", "google/jax", "JAX_COMMIT", 'patch_cmds = ["cp n copied"]'),
        "third_party/xla/workspace.bzl": LOAD
        + """\
load("@jax//third_party/xla:revision.bzl", "XLA_COMMIT")
load("//:workspace.bzl", "XLA_PATCHES")
def repo(extra = [], override_commit = ""):
    commit = XLA_COMMIT
    if len(override_commit):
        commit = override_commit
    """
        + archive(
            "xla",
            "openxla/xla",
            "commit",
            'patch_cmds = XLA_PATCHES + extra, patches = ["//:patches/xla.patch"], patch_args = ["-p1"]',
        ),
    }


def consumer_files(number, compiler, arguments='["cat patched >> edited"]'):
    return {
        "n": f"{number}\n",
        "deps/WORKSPACE": LOAD
        + f'COMPILER = "{compiler}"\n'
        + archive("compiler", "example/compiler", "COMPILER")
        + f"""
load("@compiler//third_party/jax:workspace.bzl", jax_workspace = "repo")
jax_workspace()
load("@compiler//third_party/xla:workspace.bzl", xla_workspace = "repo")
xla_workspace({arguments})
""",
    }


class Chain:
    """Each project's commit `n` holds that number in the file `n`. Every second commit moves its pin."""

    def __init__(self, folder):
        self.folder = folder
        self.xla = self._history("xla", [{"n": f"{n}\n"} for n in range(17)])
        self.jax = self._history("jax", [jax_files(n, self.xla[n // 2 * 4]) for n in range(9)])
        self.compiler = self._history("compiler", [compiler_files(n, self.jax[n // 2 * 4]) for n in range(5)])
        self.consumer = self._history("consumer", [consumer_files(n, self.compiler[n * 4]) for n in range(2)])
        self.via = ["--via", f"jax-ml/jax={folder / 'jax'}", "--via", f"example/compiler={folder / 'compiler'}"]
        self.ends = ["--upstream", folder / "xla", "--consumer", folder / "consumer", *self.via]
        self.ends += ["--base", self.consumer[0], "--head", self.consumer[1], "--state", folder / "state"]

    def _history(self, name, trees):
        history = History(self.folder / name)
        for number, files in enumerate(trees):
            history.add(f"Change {number} of {name}", files)
        return history.write()


def build(fails, builds="true"):
    """A command that sees each project's number, and is skipped unless all the patches and commands were applied."""
    return f"""
xla=$(cat "$XLA_DIR/n") jax=$(cat "$VIA_DIR/jax/copied") compiler=$(cat "$VIA_DIR/compiler/n") consumer=$(cat n)
[ "$(cat "$XLA_DIR/edited")" = "$(printf 'edited-%s\\nyes' "$xla")" ] && {builds} || exit 125
! {fails} || {{ echo "{ERROR}"; exit 1; }}"""
