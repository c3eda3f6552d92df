"""The endpoints that the bot uses."""

import re
import secrets
import time
from collections.abc import Callable
from typing import Any

from demo.github.exchange import Call, Refusal, Reply, page_of
from demo.github.shapes import timestamp
from demo.github.site import Site
from demo.github.state import APP_SLUG, APP_USER, HOOK_ID, Check, Comment, Job, Repo, Run, Thread, Token

LONGEST_COMMENT = 65_536
_ANNOTATIONS_A_CALL = 50
_REPO = "/repos/([^/]+/[^/]+)"

Handler = Callable[..., Reply]
_ROUTES: list[tuple[str, re.Pattern[str], Handler]] = []


def _route(method: str, path: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        _ROUTES.append((method, re.compile(path), handler))
        return handler

    return register


def answer(site: Site, call: Call) -> Reply:
    path = call.path
    for repo in site.repos.values():
        # A former name leads to an address with the repository's id.
        if moved := re.match(f"/repos/{re.escape(repo.former_name or '/')}(?=/|$)", path):
            location = f"{site.url}/repositories/{repo.id}{path[moved.end() :]}"
            raise Refusal(301, "Moved Permanently", {"Location": location})
        path = re.sub(f"^/repositories/{repo.id}(?=/|$)", f"/repos/{repo.name}", path)
    if call.is_fine_grained and "/check-runs" in path:
        raise Refusal(403, "Resource not accessible by personal access token")
    for method, pattern, handler in _ROUTES:
        if method == call.method and (match := pattern.fullmatch(path)):
            parts: list[Any] = list(match.groups())
            if path.startswith("/repos/"):
                parts[0] = _one([repo for name, repo in site.repos.items() if name.lower() == parts[0].lower()])
                if "/hooks" in path and parts[0].permissions.get(call.user) != "admin":
                    break
            return handler(site, call, *parts)
    raise Refusal(404, "Not Found")


def _one(found: list[Any]) -> Any:
    if not found:
        raise Refusal(404, "Not Found")
    return found[0]


def _thread(repo: Repo, number: str) -> Thread:
    thread: Thread = _one([thread for thread in repo.threads.values() if thread.number == int(number)])
    return thread


def _comment(repo: Repo, number: str) -> Comment:
    comment: Comment = _one([c for thread in repo.threads.values() for c in thread.comments if c.id == int(number)])
    return comment


def _job(repo: Repo, number: str) -> tuple[Run, Job]:
    found: tuple[Run, Job] = _one([(run, job) for run in repo.runs for _, job in run.all_jobs if job.id == int(number)])
    return found


def _check(repo: Repo, number: str) -> Check:
    own = [check for check in repo.checks if check.id == int(number)]
    return own[0] if own else Run.check_of(*_job(repo, number))


def _text(call: Call) -> str:
    if len(call.body["body"]) > LONGEST_COMMENT:
        raise Refusal(422, f"Body is too long (maximum is {LONGEST_COMMENT} characters)")
    return str(call.body["body"])


@_route("GET", "/user")
def _own_user(site: Site, call: Call) -> Reply:
    if call.user.endswith("[bot]"):
        raise Refusal(403, "Resource not accessible by integration")
    return Reply(site.shapes.user(call.user), "PublicUser")


@_route("GET", "/app")
def _app(site: Site, call: Call) -> Reply:
    return Reply(site.shapes.app(), "Integration")


@_route("GET", f"{_REPO}/installation")
def _installation(site: Site, call: Call, repo: Repo) -> Reply:
    return Reply(site.shapes.installation(site.app_permissions, site.events), "Installation")


@_route("POST", r"/app/installations/\d+/access_tokens")
def _new_token(site: Site, call: Call) -> Reply:
    token = f"ghs_{secrets.token_hex(18)}"
    site.tokens[token] = Token(APP_USER, call.body.get("permissions"), call.body.get("repositories"))
    return Reply({"token": token, "expires_at": timestamp(time.time() + site.token_seconds)}, "InstallationToken", 201)


@_route("GET", _REPO)
def _repository(site: Site, call: Call, repo: Repo) -> Reply:
    return Reply(site.shapes.repository(repo), "FullRepository")


@_route("GET", f"{_REPO}/collaborators/([^/]+)/permission")
def _permission(site: Site, call: Call, repo: Repo, user: str) -> Reply:
    role = repo.permissions.get(user, "read")
    body = {"permission": role, "role_name": role, "user": site.shapes.user(user) | {"role_name": role}}
    return Reply(body, "RepositoryCollaboratorPermission")


@_route("GET", rf"{_REPO}/pulls/(\d+)")
def _pull(site: Site, call: Call, repo: Repo, number: str) -> Reply:
    return Reply(site.shapes.pull(_one([pull for pull in [_thread(repo, number)] if pull.head])), "PullRequest")


@_route("GET", rf"{_REPO}/pulls/(\d+)/files")
def _changed_files(site: Site, call: Call, repo: Repo, number: str) -> Reply:
    return site.listing(
        call, [site.shapes.changed_file(*each) for each in _thread(repo, number).diffs.items()], "DiffEntry"
    )


@_route("GET", rf"{_REPO}/pulls/(\d+)/comments")
def _review_comments(site: Site, call: Call, repo: Repo, number: str) -> Reply:
    return site.listing(call, _thread(repo, number).review_comments, "PullRequestReviewComment")


@_route("POST", rf"{_REPO}/pulls/(\d+)/reviews")
def _review(site: Site, call: Call, repo: Repo, number: str) -> Reply:
    pull = _thread(repo, number)
    for comment in call.body["comments"]:
        hunks = re.findall(r"\+(\d+),(\d+) @@", pull.diffs.get(comment["path"], ""))
        if not any(comment["line"] - int(first) in range(int(size)) for first, size in hunks):
            raise Refusal(422, "Line could not be resolved")
    review = site.shapes.review(pull, call.user, call.body["body"])
    pull.review_comments += [review | comment for comment in call.body["comments"]]
    return Reply(review, "PullRequestReview")


@_route("GET", rf"{_REPO}/commits/(\w+)/pulls")
def _pulls_of_commit(site: Site, call: Call, repo: Repo, sha: str) -> Reply:
    pulls = [site.shapes.pull(pull) for pull in repo.threads.values() if sha in (pull.head, pull.merged_as)]
    return site.listing(call, pulls, "PullRequestSimple")


@_route("GET", f"{_REPO}/issues")
def _issues(site: Site, call: Call, repo: Repo) -> Reply:
    threads = [thread for thread in reversed(repo.threads.values()) if thread.state == call.query.get("state", "open")]
    mine = [thread for thread in threads if call.query.get("creator") in (None, thread.user)]
    return site.listing(call, [site.shapes.issue(thread) for thread in mine], "Issue")


@_route("POST", f"{_REPO}/issues")
def _open_issue(site: Site, call: Call, repo: Repo) -> Reply:
    return Reply(site.shapes.issue(repo.open_issue(call.body["title"], call.user, _text(call))), "Issue", 201)


@_route("PATCH", rf"{_REPO}/issues/(\d+)")
def _edit_issue(site: Site, call: Call, repo: Repo, number: str) -> Reply:
    thread = repo.threads[int(number)]
    for field in call.body.keys() & {"title", "body", "state"}:
        setattr(thread, field, call.body[field])
    return Reply(site.shapes.issue(thread), "Issue")


@_route("GET", rf"{_REPO}/issues/(\d+)/comments")
def _comments(site: Site, call: Call, repo: Repo, number: str) -> Reply:
    return site.listing(call, [site.shapes.comment(each) for each in _thread(repo, number).comments], "IssueComment")


@_route("POST", rf"{_REPO}/issues/(\d+)/comments")
def _add_comment(site: Site, call: Call, repo: Repo, number: str) -> Reply:
    return Reply(site.shapes.comment(_thread(repo, number).add_comment(call.user, _text(call))), "IssueComment", 201)


@_route("PATCH", rf"{_REPO}/issues/comments/(\d+)")
def _edit_comment(site: Site, call: Call, repo: Repo, number: str) -> Reply:
    comment, text = _comment(repo, number), _text(call)
    comment.earlier_bodies.append(comment.body)
    comment.body = text
    return Reply(site.shapes.comment(comment), "IssueComment")


@_route("DELETE", rf"{_REPO}/issues/comments/(\d+)")
def _delete_comment(site: Site, call: Call, repo: Repo, number: str) -> Reply:
    comment = _comment(repo, number)
    comment.thread.comments.remove(comment)
    return Reply(status=204)


@_route("POST", rf"{_REPO}/issues/comments/(\d+)/reactions")
def _react(site: Site, call: Call, repo: Repo, number: str) -> Reply:
    _comment(repo, number).reactions.add(call.body["content"])
    body = {"id": 1, "node_id": "node1", "user": site.shapes.user(call.user), "created_at": timestamp(time.time())}
    return Reply(body | {"content": call.body["content"]}, "Reaction", 201)


@_route("GET", rf"{_REPO}/actions(?:/workflows/([^/]+))?/runs")
def _runs(site: Site, call: Call, repo: Repo, workflow: str | None) -> Reply:
    def wanted(run: Run) -> bool:
        values = {"event": run.event, "branch": run.branch, "head_sha": run.sha}
        filters = all(call.query.get(name, value) == value for name, value in values.items())
        return filters and workflow in (None, run.workflow) and call.query.get("status") in (None, run.conclusion)

    runs = [site.shapes.run(run) for run in reversed(repo.runs) if wanted(run)]
    return site.listing(call, runs, "ReposOwnerRepoActionsRunsGetResponse200", "workflow_runs")


@_route("GET", rf"{_REPO}/actions/runs/(\d+)")
def _run(site: Site, call: Call, repo: Repo, number: str) -> Reply:
    return Reply(site.shapes.run(_one([run for run in repo.runs if run.id == int(number)])), "WorkflowRun")


@_route("GET", rf"{_REPO}/actions/runs/(\d+)/jobs")
def _jobs(site: Site, call: Call, repo: Repo, number: str) -> Reply:
    run = _one([run for run in repo.runs if run.id == int(number)])
    wanted = [
        (attempt, job) for attempt, job in run.all_jobs if attempt == run.attempt or call.query.get("filter") == "all"
    ]
    jobs = [site.shapes.job(run, job, attempt) for attempt, job in wanted]
    return site.listing(call, jobs, "ReposOwnerRepoActionsRunsRunIdJobsGetResponse200", "jobs")


@_route("GET", rf"{_REPO}/actions/jobs/(\d+)")
def _one_job(site: Site, call: Call, repo: Repo, number: str) -> Reply:
    return Reply(site.shapes.job(*_job(repo, number)), "Job")


@_route("GET", rf"{_REPO}/actions/jobs/(\d+)/logs")
def _log_link(site: Site, call: Call, repo: Repo, number: str) -> Reply:
    if _job(repo, number)[1].log is None:
        raise Refusal(410, "Gone")
    return Reply(status=302, headers={"Location": f"{site.url}/storage/{repo.name}/{number}"})


@_route("GET", r"/storage/([^/]+/[^/]+)/(\d+)")
def _log(site: Site, call: Call, name: str, number: str) -> Reply:
    if call.authorization:
        raise Refusal(400, "A signed link takes no credentials")
    log = _job(site.repos[name], number)[1].log or ""
    lines = (f"2026-01-02T03:04:05.1234567Z {line}\n" for line in log.splitlines())
    return Reply(("\ufeff" + "".join(lines)).encode())


@_route("GET", rf"{_REPO}/commits/(\w+)/check-runs")
def _checks(site: Site, call: Call, repo: Repo, sha: str) -> Reply:
    checks = [each for each in repo.all_checks if each.sha == sha and call.query.get("check_name") in (None, each.name)]
    if call.query.get("filter") != "all":
        checks = list({check.name: check for check in checks}.values())
    shapes = [site.shapes.check(check) for check in reversed(checks)]
    return site.listing(call, shapes, "ReposOwnerRepoCommitsRefCheckRunsGetResponse200", "check_runs")


@_route("POST", f"{_REPO}/check-runs")
def _add_check(site: Site, call: Call, repo: Repo) -> Reply:
    if not call.user.endswith("[bot]") or site.app_permissions.get("checks") != "write":
        raise Refusal(403, "Resource not accessible by integration")
    repo.checks.append(Check(repo, call.body["name"], call.body["head_sha"], None, app=APP_SLUG, status="queued"))
    return Reply(_edit_check(site, call, repo, str(repo.checks[-1].id)).body, "CheckRun", 201)


@_route("PATCH", rf"{_REPO}/check-runs/(\d+)")
def _edit_check(site: Site, call: Call, repo: Repo, number: str) -> Reply:
    check = _check(repo, number)
    if len(annotations := call.body.get("output", {}).pop("annotations", [])) > _ANNOTATIONS_A_CALL:
        raise Refusal(422, f"Only {_ANNOTATIONS_A_CALL} items are allowed")
    check.annotations += annotations
    # Once it is completed, only its text can change.
    for name in call.body.keys() & {"output", "external_id", *("status", "conclusion") * (check.status != "completed")}:
        setattr(check, name, call.body[name])
    return Reply(site.shapes.check(check), "CheckRun")


@_route("GET", rf"{_REPO}/check-runs/(\d+)")
def _one_check(site: Site, call: Call, repo: Repo, number: str) -> Reply:
    return Reply(site.shapes.check(_check(repo, number)), "CheckRun")


@_route("GET", rf"{_REPO}/check-runs/(\d+)/annotations")
def _annotations(site: Site, call: Call, repo: Repo, number: str) -> Reply:
    return site.listing(call, [*map(site.shapes.annotation, _check(repo, number).annotations)], "CheckAnnotation")


@_route("GET", rf"{_REPO}/statuses/(\w+)")
def _statuses(site: Site, call: Call, repo: Repo, sha: str) -> Reply:
    statuses = [site.shapes.status(status) for status in reversed(repo.statuses) if status.sha == sha]
    return site.listing(call, statuses, "Status")


@_route("POST", rf"{_REPO}/statuses/(\w+)")
def _add_status(site: Site, call: Call, repo: Repo, sha: str) -> Reply:
    return Reply(site.shapes.status(repo.add_status(call.body["context"], sha, call.body["state"])), "Status", 201)


@_route("GET", f"{_REPO}/hooks")
def _hooks(site: Site, call: Call, repo: Repo) -> Reply:
    hooks = repo.other_hooks | {HOOK_ID: site.webhook_url}
    return site.listing(call, [site.shapes.hook(repo, url, site.events, id) for id, url in hooks.items()], "Hook")


@_route("GET", rf"(?:/app/hook|{_REPO}/hooks/(\d+))/deliveries")
def _deliveries(site: Site, call: Call, repo: Repo | None, hook: str | None) -> Reply:
    attempts = [each for each in reversed(site.attempts) if each.hook == int(hook or HOOK_ID)]
    attempts = [each for each in attempts if not repo or each.delivery.payload["repository"]["id"] == repo.id]
    page, headers = page_of(call, attempts, site.url, site.page_size)
    return Reply([attempt.shape() for attempt in page], "HookDeliveryItem", headers=headers)


@_route("GET", rf"(?:/app/hook|{_REPO}/hooks/\d+)/deliveries/(\d+)")
def _delivery(site: Site, call: Call, repo: Repo | None, number: str) -> Reply:
    attempt = _one([attempt for attempt in site.attempts if attempt.id == int(number)])
    sides = {"request": attempt.delivery.payload, "response": attempt.answer}
    return Reply(attempt.shape() | {side: {"headers": {}, "payload": sides[side]} for side in sides}, "HookDelivery")
