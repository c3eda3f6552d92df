"""A consumer with no pin of XLA that pins a project which has one, as a module of Bazel's or in a variable."""

from collections.abc import Iterator, Mapping

from workers.pins.archives import origin_of, patching_of
from workers.pins.bazel import holder_of
from workers.pins.model import Link, Pin
from workers.pins.projects import Projects, name_of
from workers.pins.starlark import BazelFiles, Module
from workers.pins.urls import is_hash

_REVISION_WORDS = ("COMMIT", "REV", "REVISION", "COMMIT_HASH")


def fetched_projects(files: BazelFiles, module: Module, projects: Projects) -> Iterator[Link]:
    """The projects that a Bazel file's rules fetch, and that may hold a pin."""
    for call in module.calls:
        called, origin = call.text("module_name") or call.text("name"), origin_of(call)
        if origin.revision and (project := projects.identify(called, origin.url)):
            patching = patching_of(call, lambda label: files.resolve(label, module.path))
            file = holder_of(files, module, origin.revision)
            yield _link(project, origin.revision, file, called).but(**dict(patching))


def named_projects(path: str, variables: Mapping[str, str], projects: Projects) -> Iterator[Link]:
    """Those whose commit stands in a variable such as `JAX_COMMIT`."""
    for name, value in variables.items():
        for called in (name.removesuffix(f"_{word}").lower() for word in _REVISION_WORDS if name.endswith(f"_{word}")):
            if is_hash(value) and (project := projects.identify(called, None)):
                yield _link(project, value, path, called)


def _link(project: str, commit: str, file: str, repository: str) -> Link:
    return Link(name=name_of(project), commit=commit, file=file, project=project, repository=repository)


def seen_from_outside(inner: Pin, link: Link, commit: str) -> Pin:
    """A project's own pin, as the consumer that has `link` to that `commit` of it gets it."""

    def placed(path: str) -> str:
        return path if path.startswith("@") else f"@{link.name}//{path}"

    deeper = (each.but(file=placed(each.file), patches=tuple(map(placed, each.patches))) for each in inner.through)
    return inner.but(
        file=link.file,
        files=(link.file,),
        literals=(link.commit,),
        disagreeing=(),
        written_in=placed(inner.written_in or inner.file),
        patches=tuple(map(placed, inner.patches)),
        through=(link.but(commit=commit, files=(inner.file, *inner.files)), *deeper),
    )
