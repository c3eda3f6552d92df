"""Small consumers."""

from demo.history import History, git
from workers.git.repository import Repository

A, B, C = ("a1" * 20, "b2" * 20, "c3" * 20)
XLA = "https://github.com/openxla/xla"


def archive(commit=A, extra="", name="xla", url=XLA):
    return f'http_archive(name = "{name}", urls = ["{url}/archive/{commit}.tar.gz"], {extra})\n'


def override(commit=A, extra=""):
    return f'archive_override(module_name = "xla", urls = ["{XLA}/archive/{commit}.zip"], {extra})\n'


def consumer(path, files):
    commit = History(path).commit("Start", files)
    return Repository(path), commit


def with_entry(repository, commit, mode, target, name):
    """A child of `commit` with a link, to a path or to a submodule's commit, at the top of its tree."""
    if mode == "120000":
        target = repository.run("hash-object", "-w", "--stdin", stdin=target.encode())
    rows = [row for row in git(repository.git_dir, "ls-tree", commit).splitlines() if not row.endswith(f"\t{name}")]
    rows.append(f"{mode} {'blob' if mode == '120000' else 'commit'} {target}\t{name}")
    tree = repository.run("mktree", stdin="\n".join(rows).encode())
    return git(
        repository.git_dir, "-c", "user.name=T", "-c", "user.email=t@t", "commit-tree", "-p", commit, "-mx", tree
    )
