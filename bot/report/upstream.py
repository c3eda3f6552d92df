"""The report to paste upstream. Its reader has neither this program nor its config, so it gives plain commands."""

import shlex
from collections.abc import Iterator

from bot.record.bisection import Bisection
from bot.record.history import CONSUMER, XLA
from bot.record.verdict import Evidence
from bot.report.answer import proof
from bot.report.page import Page, paragraphs
from bot.report.public import HIDDEN, public_settings, without_secrets
from bot.report.style import Markdown
from bot.report.words import count
from workers.config.settings import Preset, Repo
from workers.executors import backend
from workers.presets import quote_flag
from workers.presets.projects import DEFAULTS
from workers.presets.recipes import environment_of, preset_of
from workers.run.patch_commands import commands_of, folder_of
from workers.trial import TrialResult

_LONGEST_PATCHES = 6000


def upstream_report(bisection: Bisection) -> str | None:
    """For a proven XLA culprit, as Markdown inside a block."""
    style, text = Markdown(), upstream_text(bisection)
    return text and style.fold("A report to paste upstream", style.block(text, "markdown", 20_000))


def upstream_text(bisection: Bisection) -> str | None:
    verdict, request = bisection.verdict, bisection.request
    if not (verdict and verdict.commit and verdict.bad_side and verdict.bad_side.trial):
        return None
    if verdict.repository == CONSUMER or verdict.kind == "fix" or verdict.bad_side.subject.prebuilt:
        return None
    page, failure, side = Page(bisection, Markdown()), verdict.failure, verdict.bad_side
    style, what = page.style, "slows down" if verdict.slowdown else "breaks"
    settings = public_settings(request.settings)
    project = style.code(request.repo) if request.repo else "our build"
    result = next((trial.result for trial in bisection.trials if trial.id == side.trial), None) or TrialResult()
    script = "\n".join([*_checkouts(page, side), *_commands(page, settings, side, result)])
    return paragraphs(
        [
            f"{page.commit(verdict.commit, verdict.repository)} {what} {project}.",
            style.block(failure.excerpt or failure.error, limit=2500) if failure else None,
            proof(page, verdict),
            f"To reproduce{_machine(page, settings, side, result)}:",
            style.block(script, "sh", 12_000),
            f"`{HIDDEN}` stands for a secret." if HIDDEN in script else None,
        ]
    )


def _machine(page: Page, settings: Repo, side: Evidence, result: TrialResult) -> str:
    environment, code = environment_of(settings, side.subject.environment), page.style.code
    text = ""
    if backend(settings.executor).uses_image and environment.image:
        text += f", in the image {code(environment.image)}"
        text += f" ({code(result.image_digest)})" if result.image_digest else ""
    if environment.gpus:
        text += f", with {count(environment.gpus, 'GPU')}"
        text += f" ({code(result.gpu_model)})" if result.gpu_model else ""
    return text


def _checkouts(page: Page, side: Evidence) -> Iterator[str]:
    subject, request = side.subject, page.bisection.request
    yield f"git clone {shlex.quote(page.address(XLA) or '')} xla && git -C xla checkout {subject.xla}"
    yield f'export XLA_DIR="$PWD/xla" XLA_COMMIT={subject.xla}'
    for name, commit in subject.on_the_way.items():
        yield f"git clone {shlex.quote(page.address(name) or '')} via/{name} && git -C via/{name} checkout {commit}"
    if subject.via:
        yield 'export VIA_DIR="$PWD/via"'
    if subject.tree:
        address = page.address(CONSUMER) or f"https://github.com/{request.repo or 'OWNER/NAME'}"
        yield f"git clone {shlex.quote(address)} consumer && cd consumer"
        yield f"git fetch origin {subject.tree} && git checkout {subject.tree}"
    else:
        yield "cd xla"
    room = _LONGEST_PATCHES
    for key in subject.all_patches:
        patch = page.bisection.history.patches[key]
        tool = {"git": ["git", "apply"], "commands": ["bash"]}.get(patch.tool, ["patch"])
        apply = f'(cd "{folder_of(patch)}" && {shlex.join([*tool, *patch.args])})'
        text = "\n".join(commands_of(patch)) or patch.content.decode(errors="replace").rstrip("\n")
        if len(text) <= room:
            room -= len(text)
            yield f"{apply} <<'END_{key}'\n{text}\nEND_{key}"
        else:
            yield f"{apply} < {shlex.quote(patch.name)}"


def _commands(page: Page, settings: Repo, side: Evidence, result: TrialResult) -> Iterator[str]:
    request, preset = page.bisection.request, preset_of(settings)
    for name, value in environment_of(settings, side.subject.environment).variables.items():
        yield f"export {shlex.quote(name)}={shlex.quote(value)}"
    test = settings.tests[request.test].command if request.test in settings.tests and request.test else settings.test
    own = [command for command in (None if preset else settings.build, test) if command]
    for folder in ("XLA_BISECT_OUT", "XLA_BISECT_CACHE"):
        if any(folder in command for command in own):
            yield f'export {folder}="$(mktemp -d)"'
    if preset:
        yield from _bazel(settings, preset, side, result)
    # Each has a shell of its own in a trial, where it may `cd` or `exit`.
    yield from (f"(\n{command.strip()}\n)" if len(own) > 1 else command.strip() for command in own)
    if request.files:
        yield f"# The test needs these files in its folder: {[file.path for file in request.files[:20]]}"
    if request.fail_on:
        yield f"# It fails if a line of its output matches {request.fail_on!r}."
    elif request.same_output:
        yield "# It fails if its output differs from that at the commit's parent."
    if settings.smoke_test and not test and side.repeated:
        yield "# Then load the plugin that was built, and call GetPjrtApi."


def _bazel(settings: Repo, preset: Preset, side: Evidence, result: TrialResult) -> Iterator[str]:
    """What a preset comes down to, without its caches and checks."""
    defaults, scope = DEFAULTS[preset], side.scope
    if defaults.script:
        yield "# Prepare the checkouts as the project's own build does before it calls Bazel."
    if defaults.workspace == "xla":
        yield 'cd "$XLA_DIR"'
    elif defaults.folder != ".":
        yield f"cd {defaults.folder}"
    if configure := defaults.configure if settings.configure is None else settings.configure:
        yield f"(\n{configure}\n)"
    read = [without_secrets(word) for word in result.project_arguments]
    flags = [
        *(word for word in read if word.startswith("--")),
        *(defaults.flags if settings.flags is None else settings.flags),
    ]
    if defaults.workspace != "xla":
        flags += ["--override_repository=xla=$XLA_DIR"]
        flags += [f"--override_repository={via.repository}=$VIA_DIR/{via.name}" for via in side.subject.via]
        yield "# With Bzlmod, write --override_module in place of --override_repository."
    targets = [word for word in read if not word.startswith("--")] or (settings.target or defaults.target).split()
    verb, targets = ("test", [*scope.targets]) if scope and scope.step == "test" else ("build", targets)
    yield " \\\n  ".join([f"bazel {verb}", *map(quote_flag, flags), shlex.join(["--", *targets])])
