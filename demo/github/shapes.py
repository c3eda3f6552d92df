"""The stand-in's state as the JSON objects of GitHub's REST API, version 2022-11-28."""

import zlib
from datetime import UTC, datetime

from demo.github.state import APP_ID, APP_SLUG, HOOK_ID, INSTALLATION_ID, Check, Comment, Job, Json, Repo, Run, Thread

_LONG_AGO = "2024-01-01T00:00:00Z"
_USER_LINKS = "avatar followers following gists starred subscriptions organizations repos events received_events"
_REPO_LINKS = (
    "archive assignees blobs branches collaborators comments commits compare contents contributors deployments "
    "downloads events forks git_commits git_refs git_tags git issue_comment issue_events issues keys labels languages "
    "merges milestones notifications pulls releases ssh stargazers statuses subscribers subscription tags teams trees "
    "clone hooks svn"
)
_REPO_COUNTS = (
    "forks_count stargazers_count watchers_count size open_issues_count subscribers_count network_count forks "
    "open_issues watchers"
)
_REACTIONS = "total_count +1 -1 laugh confused heart hooray eyes rocket"
_PULL_LINKS = "self html issue comments review_comments review_comment commits statuses"


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _each(names: str, value: object) -> Json:
    return dict.fromkeys(names.split(), value)


def _links(url: str, names: str) -> Json:
    return {f"{name}_url": f"{url}/{name}" for name in names.split()}


def _number(name: str) -> int:
    return zlib.crc32(name.encode())


class Shapes:
    def __init__(self, url: str) -> None:
        self._url = url

    def _node(self, number: int, api_path: str, web_path: str) -> Json:
        urls = {"url": f"{self._url}/{api_path}", "html_url": f"{self._url}/{web_path}"}
        return {"id": number, "node_id": f"node{number}", **urls, **_each("created_at updated_at", _LONG_AGO)}

    def user(self, login: str) -> Json:
        name = login.removesuffix("[bot]")
        return {
            **self._node(_number(login), f"users/{name}", name),
            **_links(f"{self._url}/users/{name}", _USER_LINKS),
            **_each("name company blog location email hireable bio gravatar_id", None),
            **_each("public_repos public_gists followers following", 0),
            "login": login,
            "type": "User" if name == login else "Bot",
            "site_admin": False,
        }

    def app(self, slug: str = APP_SLUG) -> Json:
        return {
            **self._node(APP_ID if slug == APP_SLUG else _number(slug), "app", f"apps/{slug}"),
            **_each("slug name description", slug),
            "owner": self.user("operator"),
            "external_url": self._url,
            "permissions": {},
            "events": [],
        }

    def installation(self, permissions: dict[str, str], events: list[str]) -> Json:
        path = f"app/installations/{INSTALLATION_ID}"
        return {
            **self._node(INSTALLATION_ID, path, path),
            **_links(f"{self._url}/{path}", "access_tokens repositories"),
            **_each("single_file_name suspended_by suspended_at", None),
            "account": self.user("operator"),
            "repository_selection": "all",
            "app_id": APP_ID,
            "app_slug": APP_SLUG,
            "target_id": 1,
            "target_type": "Organization",
            "permissions": permissions,
            "events": events,
        }

    def hook(self, repo: Repo, address: str, events: list[str], number: int = HOOK_ID) -> Json:
        node = self._node(number, f"repos/{repo.name}/hooks/{number}", repo.name)
        return {
            **node,
            **_links(node["url"], "test ping deliveries"),
            "type": "Repository",
            "name": "web",
            "active": True,
            "events": events,
            "config": {"url": address, "content_type": "json"},
            "last_response": _each("code status message", None),
        }

    def repository(self, repo: Repo) -> Json:
        node = self._node(repo.id, f"repos/{repo.name}", repo.name)
        owner, name = repo.name.split("/")
        return {
            **node,
            **_links(node["url"], _REPO_LINKS),
            **_each(_REPO_COUNTS, 0),
            **_each("description mirror_url homepage language license", None),
            **_each("private fork has_projects has_wiki has_pages has_discussions archived disabled", False),
            **_each("has_issues has_downloads", True),
            "name": name,
            "full_name": repo.name,
            "owner": self.user(owner),
            "default_branch": repo.default_branch,
            "pushed_at": _LONG_AGO,
            "topics": [],
            "visibility": "public",
        }

    def issue(self, thread: Thread) -> Json:
        name, number = thread.repo.name, thread.number
        node = self._node(number, f"repos/{name}/issues/{number}", f"{name}/issues/{number}")
        pull = f"{self._url}/repos/{name}/pulls/{number}"
        return {
            **node,
            **_links(node["url"], "repository labels comments events"),
            **_each("assignee milestone closed_at active_lock_reason", None),
            **_each("labels assignees", []),
            **({"pull_request": {"url": pull, **_links(pull, "html diff patch")}} if thread.head else {}),
            "number": number,
            "state": thread.state,
            "title": thread.title,
            "body": thread.body,
            "user": self.user(thread.user),
            "author_association": "CONTRIBUTOR",
            "reactions": {"url": node["url"], **_each(_REACTIONS, 0)},
            "locked": False,
            "comments": len(thread.comments),
            "created_at": timestamp(thread.created),
        }

    def pull(self, pull: Thread) -> Json:
        repo, issue = pull.repo, self.issue(pull)
        node = self._node(pull.number, f"repos/{repo.name}/pulls/{pull.number}", f"{repo.name}/pull/{pull.number}")
        del issue["pull_request"]
        return {
            **issue,
            **_links(node["url"], "diff patch commits review_comments review_comment statuses"),
            **_each("auto_merge mergeable merged_by", None),
            **_each("review_comments commits additions deletions changed_files", 1),
            "url": node["url"],
            "html_url": node["html_url"],
            "issue_url": issue["url"],
            "_links": _each(_PULL_LINKS, {"href": node["url"]}),
            "base": self._branch(repo, repo.default_branch, pull.base),
            "head": self._branch(Repo(pull.fork) if pull.fork else repo, pull.branch, pull.head),
            "merged": pull.merged_as is not None,
            "merged_at": _LONG_AGO if pull.merged_as else None,
            "merge_commit_sha": pull.merged_as or pull.test_merge,
            "mergeable_state": "unknown",
            **_each("maintainer_can_modify draft", False),
            **_each("requested_reviewers requested_teams", []),
        }

    def _branch(self, repo: Repo, ref: str, sha: str | None) -> Json:
        shape = self.repository(repo)
        owner = shape["owner"]
        return {"label": f"{owner['login']}:{ref}", "ref": ref, "sha": sha, "repo": shape, "user": owner}

    def comment(self, comment: Comment) -> Json:
        name, number = comment.thread.repo.name, comment.thread.number
        web_path = f"{name}/issues/{number}#issuecomment-{comment.id}"
        return {
            **self._node(comment.id, f"repos/{name}/issues/comments/{comment.id}", web_path),
            "issue_url": f"{self._url}/repos/{name}/issues/{number}",
            "user": self.user(comment.user),
            "author_association": "CONTRIBUTOR",
            "body": comment.body,
            "performed_via_github_app": None,
            "reactions": {"url": self._url, **_each(_REACTIONS, 0)},
        }

    def _git_commit(self, sha: str) -> Json:
        person = {"name": "Test Author", "email": "author@example.com", "date": _LONG_AGO}
        verification = {"verified": False, "reason": "unsigned", **_each("payload signature verified_at", None)}
        details = {"url": self._url, "message": "", "comment_count": 0, "verification": verification}
        return {**details, **_each("author committer", person), "tree": {"sha": sha, "url": self._url}}

    def commit(self, repo: Repo, sha: str) -> Json:
        node = self._node(_number(sha), f"repos/{repo.name}/commits/{sha}", f"{repo.name}/commit/{sha}")
        people = _each("author committer", None)
        return (
            node
            | people
            | _links(node["url"], "comments")
            | {"sha": sha, "commit": self._git_commit(sha), "parents": []}
        )

    def run(self, run: Run) -> Json:
        name, pull = run.repo.name, run.pull
        node = self._node(run.id, f"repos/{name}/actions/runs/{run.id}", f"{name}/actions/runs/{run.id}")
        return {
            **node,
            **_links(node["url"], "jobs logs check_suite artifacts cancel rerun workflow"),
            **_each("name display_title", run.workflow),
            **_each("created_at updated_at run_started_at", timestamp(run.created)),
            "path": f".github/workflows/{run.workflow}",
            "workflow_id": _number(run.workflow),
            "run_number": run.id,
            "run_attempt": run.attempt,
            "event": run.event,
            "status": "completed" if run.conclusion else "in_progress",
            "conclusion": run.conclusion,
            "head_branch": run.branch,
            "head_sha": run.sha,
            "head_commit": self._git_commit(run.sha) | {"id": run.sha, "tree_id": run.sha, "timestamp": _LONG_AGO},
            **_each("actor triggering_actor", self.user("operator")),
            "check_suite_id": run.id,
            "check_suite_node_id": node["node_id"],
            "previous_attempt_url": None,
            "pull_requests": [self.pull(pull)] if pull and not pull.fork else [],
            "repository": self.repository(run.repo),
            "head_repository": self.repository(Repo(pull.fork) if pull and pull.fork else run.repo),
        }

    def job(self, run: Run, job: Job, attempt: int = 1) -> Json:
        name = run.repo.name
        node = self._node(job.id, f"repos/{name}/actions/jobs/{job.id}", f"{name}/actions/runs/{run.id}/job/{job.id}")
        return {
            **node,
            **_links(node["url"], "run check_run"),
            **_each("runner_id runner_name runner_group_id runner_group_name", None),
            **_each("started_at completed_at", timestamp(run.created)),
            "name": job.name,
            "status": "completed",
            "conclusion": job.conclusion,
            "run_id": run.id,
            "run_attempt": attempt,
            "head_sha": run.sha,
            "head_branch": run.branch,
            "workflow_name": run.workflow,
            "labels": [],
        }

    def check(self, check: Check) -> Json:
        name = check.repo.name
        node = self._node(check.id, f"repos/{name}/check-runs/{check.id}", f"{name}/runs/{check.id}")
        output = {**_each("title summary text", None), "annotations_count": 0, **_links(node["url"], "annotations")}
        pulls = [pull for pull in check.repo.threads.values() if pull.head == check.sha and not pull.fork]
        return {
            **node,
            **_each("started_at completed_at", timestamp(check.created)),
            "name": check.name,
            "head_sha": check.sha,
            "external_id": check.external_id,
            "details_url": node["html_url"],
            "status": check.status,
            "conclusion": check.conclusion,
            "output": output | check.output,
            "check_suite": {"id": check.id},
            "app": self.app(check.app),
            "pull_requests": [self.pull(pull) for pull in pulls],
        }

    def changed_file(self, path: str, hunks: str) -> Json:
        counts = _each("additions deletions changes", 1) | _links(self._url, "blob raw contents")
        return counts | {"sha": "0" * 40, "filename": path, "status": "modified", "patch": hunks}

    def review(self, pull: Thread, user: str, body: str) -> Json:
        """The fields of a review, with those that each of its comments has too."""
        node = self._node(pull.number, f"repos/{pull.repo.name}/pulls/{pull.number}", pull.repo.name)
        return {
            **node,
            **_each("commit_id original_commit_id", pull.head),
            "_links": _each("self html pull_request", {"href": node["url"]}),
            "pull_request_url": node["url"],
            "pull_request_review_id": node["id"],
            "diff_hunk": "",
            "user": self.user(user),
            "author_association": "NONE",
            "state": "COMMENTED",
            "body": body,
        }

    def annotation(self, annotation: Json) -> Json:
        return _each("start_column end_column title raw_details", None) | {"blob_href": self._url} | annotation

    def status(self, status: Check) -> Json:
        node = self._node(status.id, f"repos/{status.repo.name}/statuses/{status.sha}", f"builds/{status.id}")
        return {
            **node,
            **_each("avatar_url description", None),
            **_each("created_at updated_at", timestamp(status.created)),
            "sha": status.sha,
            "context": status.name,
            "state": status.conclusion,
            "target_url": node["html_url"],
            "creator": self.user("builder"),
        }
