"""The routes of the status pages."""

from dataclasses import dataclass
from urllib.parse import parse_qs, quote

from redis import Redis
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from bot.github.webhook import read_body
from bot.queue.redis_fleet import RedisFleet
from bot.record.bisection import Bisection, Trial
from bot.record.kept_files import side_trials
from bot.report.builds import Build, builds_of
from bot.report.escape import printable
from bot.report.links import Links
from bot.report.words import why_no_files
from bot.store.redis_store import RedisStore
from bot.web.access import Gate
from bot.web.findings import findings, ladder, triage_findings
from bot.web.log_view import view_log
from bot.web.overview import read_overview
from bot.web.placement import place
from bot.web.range_picture import range_panels
from bot.web.rendering import HEADERS, render
from bot.web.samples_plot import sample_plots
from workers.config.settings import Settings
from workers.config.variables import Variables

_LARGEST_LOGIN = 4096


@dataclass(frozen=True)
class _Visit:
    bisection: Bisection
    link_query: str
    sees_everything: bool


def page_routes(redis: Redis, settings: Settings, variables: Variables) -> list[BaseRoute]:
    """The routes of the pages, their log-in form and their static files."""
    pages = _Pages(redis, settings, variables)
    return [
        Route("/", pages.front),
        Route("/bisections/{bisection}", pages.bisection),
        Route("/bisections/{bisection}/trials/{trial}", pages.trial),
        Route("/bisections/{bisection}/trials/{trial}/log", pages.plain_log),
        Route("/bisections/{bisection}/trials/{trial}/files", pages.files),
        # The form posts to the page that showed it, so there is no return address to check.
        Route("/", pages.log_in, methods=["POST"]),
        Route("/bisections/{rest:path}", pages.log_in, methods=["POST"]),
        Mount("/static", StaticFiles(packages=[("bot.web", "static")])),
    ]


def problem_page(request: Request, error: Exception) -> Response:
    """An error as a page, with the log-in form if the token would help."""
    status, message = (error.status_code, error.detail) if isinstance(error, HTTPException) else (500, str(error))
    response = render(request, "problem", status, message=message, asks_for_token=status == 401)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


class _Pages:
    def __init__(self, redis: Redis, settings: Settings, variables: Variables) -> None:
        self._store = RedisStore(redis)
        self._fleet = RedisFleet(redis, settings.service)
        self._gate = Gate(settings.service, variables)
        self._link_secret = variables.webhook_secret
        self._github = variables.github_web_url

    def front(self, request: Request) -> Response:
        if not self._gate.admits_everywhere(request):
            raise self._refusal()
        overview = read_overview(self._store, self._fleet, _number(request, "page") or 1)
        return render(request, "front", overview=overview, github=self._github)

    def bisection(self, request: Request) -> Response:
        visit = self._visit(request)
        placement = place(visit.bisection)
        links = Links("..", self._link_secret if visit.link_query else None)
        return render(
            request,
            "bisection",
            **vars(visit),
            github=self._github,
            findings=findings(visit.bisection, links),
            triage=triage_findings(visit.bisection, links),
            sides={side: t for side, t in side_trials(visit.bisection).items() if self._store.has_files(t)},
            rungs=ladder(builds_of(visit.bisection)),
            placement=placement,
            panels=range_panels(placement) if placement else [],
            plots=sample_plots(placement) if placement else [],
        )

    def trial(self, request: Request) -> Response:
        visit = self._visit(request)
        trial = _find_trial(visit.bisection, request.path_params["trial"])
        text, error_line = self._store.log_of(trial), trial.result.error_line if trial.result else None
        log = view_log(text, error_line, _number(request, "from")) if text else None
        return render(
            request,
            "trial",
            **vars(visit),
            trial=trial,
            build=Build([trial]),
            log=log,
            placement=place(visit.bisection),
            has_files=self._store.has_files(trial),
        )

    def plain_log(self, request: Request) -> Response:
        text = self._store.log_of(_find_trial(self._visit(request).bisection, request.path_params["trial"]))
        if text is None:
            raise HTTPException(404, "This trial has no stored log.")
        return PlainTextResponse(printable(text), headers=HEADERS)

    def files(self, request: Request) -> Response:
        # They can hold a private model, and a link in a comment is as public as its thread.
        if not self._gate.has_token(request):
            if self._gate.takes_logins:
                raise HTTPException(401, "Kept files need the token.")
            raise HTTPException(403, "Kept files need a token; set XLA_BISECT_PAGE_TOKEN, or use `xla-bisect files`.")
        bisection = self._visit(request).bisection
        trial = _find_trial(bisection, request.path_params["trial"])
        if (archive := self._store.files_of(trial)) is None:
            raise HTTPException(404, why_no_files(bisection, trial))
        # A build wrote them, so no browser may show them as a page of this site.
        saved = {"Content-Disposition": f'attachment; filename="{quote(trial.id)}.zip"'}
        return Response(archive, headers=HEADERS | saved, media_type="application/zip")

    async def log_in(self, request: Request) -> Response:
        if (body := await read_body(request, _LARGEST_LOGIN)) is None:
            raise HTTPException(413, "That is too long for a token.")
        if not self._gate.is_token(parse_qs(body.decode(errors="replace")).get("token", [""])[0].strip()):
            raise self._refusal("That is not the token.")
        response = RedirectResponse("?", 303, HEADERS)
        self._gate.log_in(request, response)
        return response

    def _visit(self, request: Request) -> _Visit:
        name = request.path_params["bisection"]
        link_query, sees_everything = self._gate.link_query(request, name), self._gate.admits_everywhere(request)
        if not (link_query or sees_everything):
            raise self._refusal()
        if (bisection := self._store.find(name)) is None:
            raise HTTPException(404, "There is no such bisection. Finished ones are kept for `service.record_days`.")
        return _Visit(bisection, link_query, sees_everything)

    def _refusal(self, message: str = "This page needs the token, or the link from the bot's comment.") -> Exception:
        if self._gate.takes_logins:
            return HTTPException(401, message)
        return HTTPException(
            403, "Only the links in the bot's comments work; set XLA_BISECT_PAGE_TOKEN or `service.public_pages`."
        )


def _find_trial(bisection: Bisection, trial_id: str) -> Trial:
    for trial in bisection.trials_of_all_rounds:
        if trial.id == trial_id:
            return trial
    raise HTTPException(404, "This bisection has no such trial.")


def _number(request: Request, name: str) -> int | None:
    text = request.query_params.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 10 else None
