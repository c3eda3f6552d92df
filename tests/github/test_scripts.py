from bot.github import scripts
from bot.record.triage import Pair, Switch, Triage
from workers.trial import Artifact

SCRIPT = "import jax\nassert jax.numpy.ones(2).sum() == 2, '$(date) `x`'\n"
COMMENT = f"/bisect 0.6.1..0.6.2\n\n> ```python\n> quoted()\n> ```\n\n```\nA log\n```\n\n```python\n{SCRIPT}```\n"


def test_a_script_runs_in_a_container_of_its_thread_and_the_comment_shows_findings_early(make_rig):
    rig = make_rig(repo={"comment_scripts": "jax", "executor": "local"})
    issue = rig.repo.open_issue()
    for text in (COMMENT, COMMENT.replace("\n", "\r\n")):
        rig.say(issue, text)
    bisection = rig.only()
    request, package = bisection.request, bisection.request.package
    assert (package.name, package.good, package.bad, request.good) == ("jax", "0.6.1", "0.6.2", None)
    assert [(file.path, file.content.decode()) for file in request.files] == [("repro.py", SCRIPT)]
    assert (request.settings.executor, request.trust) == ("docker", f"script:acme/plugin#{issue.number}")

    good, bad = (Artifact(package="jax", version=version) for version in (package.good, package.bad))
    cure = Switch(kind="feature", name="xla_a", variables=(("XLA_FLAGS", "--xla_a=false"),), passes=3)
    triage = Triage(package="jax", failing=bad, releases=Pair(good=good, bad=bad), switches=(cure,), switches_tried=9)
    rig.change(bisection, progress=bisection.progress.but(triage=triage))
    rig.settle()
    [comment] = issue.bot_comments
    assert "the first bad one `0.6.2`" in comment.body and "XLA_FLAGS=--xla_a=false" in comment.body

    rig.say(issue, "/bisect 2025-05-21..2025-06-17")
    assert scripts.NEEDS_SCRIPT in issue.bot_comments[-1].body


def test_scripts_are_off_unless_the_config_allows_them(rig):
    rig.say(issue := rig.repo.open_issue(), COMMENT)
    assert rig.bisections() == [] and scripts.NOT_ALLOWED in issue.bot_comments[0].body


def test_on_a_cluster_a_script_stays_with_slurm(make_rig):
    rig = make_rig(repo={"comment_scripts": "jax", "executor": "slurm", "image": "/images/jax.sif"})
    rig.say(rig.repo.open_issue(), COMMENT)
    request = rig.only().request
    assert (request.settings.executor, request.trust.partition(":")[0]) == ("slurm", "script")
