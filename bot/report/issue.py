"""An issue to file with the project that is to blame, and the files that go with it."""

import base64
import platform

from bot.record.bisection import Bisection
from bot.record.history import CONSUMER, XLA
from bot.record.triage import Triage
from bot.record.verdict import Verdict
from bot.report.answer import answer
from bot.report.headline import headline
from bot.report.page import Page, bullets, paragraphs
from bot.report.private_names import without_private_names
from bot.report.style import Markdown
from bot.report.triage import as_typed, change_words, fix_sentence
from bot.report.upstream import upstream_text
from workers.trial import Reproducer, TrialResult

_SUSPECTS = 5


def issue_files(bisection: Bisection, verdict: Verdict) -> dict[str, bytes]:
    page, triage = Page(bisection, Markdown()), verdict.triage
    reproducer = triage.reproducer if triage else None
    title = f"# {headline(bisection)}\n\n<!-- To be filed with {_project(page, verdict)}. -->"
    description = upstream_text(bisection) or _description(page, verdict, triage)
    # These two headings are the fields of jax's form for bugs. XLA has no form.
    text = paragraphs(
        [
            title,
            "### Description",
            description,
            _reproduction(page, reproducer) if reproducer else None,
            "### System info (python version, jaxlib version, accelerator, etc.)",
            _system(page, verdict),
            f"<!-- Before you file it: {what_is_the_users(verdict, bisection)} -->",
        ]
    )
    files = {"report.md": f"{without_private_names(text, bisection)}\n".encode()}
    if reproducer:
        files |= {"module.mlir": reproducer.module.encode(), "repro.py": reproducer.script.encode()}
        files |= {"inputs.npz": base64.b64decode(reproducer.inputs)} if reproducer.inputs else {}
    return files


def _project(page: Page, verdict: Verdict) -> str:
    triage = verdict.triage
    if triage is None or (verdict.commit and verdict.repository == XLA):
        return "XLA" if verdict.repository == XLA and not verdict.cause else "the project that pins XLA"
    return (
        "XLA"
        if triage.side == "xla" or triage.reproducer
        else " and ".join(each.name for each in triage.blamed) or triage.package
    )


def _description(page: Page, verdict: Verdict, triage: Triage | None) -> str:
    if triage is None:
        return answer(page, verdict)
    style, pair = page.style, triage.releases
    facts = [f"It broke between {style.prose(change_words(each))}." for each in triage.blamed]
    if not facts and triage.failing:
        facts.append(f"{style.code(triage.failing.name)} fails. No release is known to pass.")
    if pair and pair.medians:
        facts.append(f"The measured value goes from {pair.medians[0]:.4g} to {pair.medians[1]:.4g}.")
    if triage.side:
        facts.append("It comes and goes with " + ("jaxlib alone." if triage.side == "xla" else "jax's Python alone."))
    if verdict.commit:
        facts.append(f"It comes and goes with {page.commit(verdict.commit, verdict.repository)} alone.")
    facts.append(style.prose(fix_sentence(triage) or "No later release could be tried."))
    facts += (f"{style.code(as_typed(switch))} avoids it." for switch in triage.switches[:3])
    suspects = bullets(
        f"{'XLA' if each.repository == XLA else triage.package} {page.commit(each.commit, each.repository)}"
        for each in ([] if verdict.commit else triage.suspects[:_SUSPECTS])
    )
    if triage.sources and triage.sources[1].xla and triage.side != "jax":
        facts.append(f"XLA moves from {page.sha(triage.sources[0].xla)} to {page.sha(triage.sources[1].xla)}.")
    elif triage.sources and not verdict.commit:
        facts.append(f"The range is {' to '.join(page.sha(each.tree, CONSUMER) for each in triage.sources)}.")
    failure = verdict.failure or triage.failure
    # A test's own assertion says nothing beside a reproducer, and may name the user's code.
    quoted = failure and not (triage.reproducer and failure.kind != "crash" and "RuntimeError" not in failure.error)
    return paragraphs(
        [
            bullets(facts),
            style.block(failure.error, limit=1500) if failure and quoted else None,
            triage.changelog and f"The changelog says:\n\n{style.block(triage.changelog, 'text')}",
            suspects and f"Suspects from the history, none of them proven:\n\n{suspects}",
        ]
    )


def _reproduction(page: Page, reproducer: Reproducer) -> str:
    style, inputs = page.style, ", with `inputs.npz` beside them" if reproducer.inputs else ""
    cure = f" With {style.code(f'XLA_FLAGS={reproducer.cure}')} it passes." if reproducer.cure else ""
    return paragraphs(
        [
            f"`python repro.py` runs this module, and needs only jax{inputs}.{cure}",
            style.block(reproducer.module, "mlir", 20_000),
            style.fold("repro.py", style.block(reproducer.script, "python", 20_000)),
        ]
    )


def _system(page: Page, verdict: Verdict) -> str:
    failing, triage = verdict.failing_side or verdict.bad_side, verdict.triage
    built = [(trial.subject, trial.result) for trial in page.bisection.trials if trial.result and trial.result.build]
    # The proof may have run on a mix of two releases, which is no system that a reader has.
    released = (result for subject, result in built if triage and triage.failing and subject.prebuilt == triage.failing)
    proven = (result for subject, result in built if not failing or subject == failing.subject)
    result = next(released, None) or next(proven, TrialResult())
    facts: dict[str, str | None] = {}
    if result.installed:
        wanted = ("jax", "numpy", *(each.name for each in (triage.blamed if triage else ())))
        facts = {name: version for name, version in result.installed.packages if name.startswith(wanted)}
        facts["python"] = result.installed.python
    elif triage and triage.failing:
        facts[triage.package] = triage.failing.version
    is_here = page.bisection.request.origin.kind == "run" and not result.image_digest
    facts["platform"] = f"{platform.system()} {platform.machine()}" if is_here else None
    facts |= {"backend": triage.backend if triage else None, "device": result.gpu_model, "image": result.image_digest}
    return page.style.block("\n".join(f"{name}: {value}" for name, value in facts.items() if value), "text")


def what_is_the_users(verdict: Verdict, bisection: Bisection) -> str:
    """A sentence on what the files still hold of the asker's."""
    reproducer = verdict.triage.reproducer if verdict.triage else None
    if reproducer is None:
        commands = ", your commands and your patches" if bisection.builds else ""
        return (
            f"report.md quotes your test's error{commands}. It holds none of your files, so add a script that shows it."
        )
    held = ["the shapes and types of your arrays"]
    held += [f"the constants {', '.join(reproducer.constants)}"] if reproducer.constants else []
    held += ["values computed from your data, in inputs.npz and repro.py"] if reproducer.inputs else []
    held += [f"your XLA_FLAGS ({reproducer.flags})"] if reproducer.flags else []
    return f"Of yours, the files hold {'; '.join(held)}; and no name or path.".replace("-->", "")
