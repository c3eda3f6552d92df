"""Check a PR that moves the pin, where the config asks for it. Only git is read; none of the PR's code is run."""

from bot.check import check
from bot.github.context import Context
from bot.github.events import PullChanged
from bot.github.pin_report import report_forecast, report_problem
from bot.github.pins import moves_pin
from bot.history.ends import resolve_ends
from bot.history.sources import Sources
from bot.record.history import History
from bot.record.request import Origin
from workers.config.errors import UnavailableError, UserError
from workers.git.mirror import NoAccessError


def check_pull(context: Context, event: PullChanged) -> None:
    """Report on the PR's present head, since deliveries come in any order."""
    with context.account.repository(event.repo) as api:
        pull = api.get_pull(event.thread).complete()
    base, head = pull.base.sha, pull.head.sha
    if pull.state != "open" or f":{head}:" not in event.change or not moves_pin(context, event.repo, base, head):
        return
    request = context.new_request(event.repo, Origin(kind="auto")).but(base=base, head=head)
    sources = Sources(request, History(), context.variables.state, lambda: context.own_token(event.repo))
    try:
        # This chooses among the configured forks of XLA, and fetches the pins.
        ends = sources.history.ends = resolve_ends(sources)
        forecast = check(
            sources.consumer,
            sources.xla,
            head,
            base=base,
            settings=request.settings,
            limits=request.limits,
            projects=sources.projects,
        )
    except (UnavailableError, NoAccessError):
        raise
    except UserError as error:
        with context.account.repository(event.repo) as api:
            report_problem(api, event.thread, head, str(error))
        return
    with context.account.repository(event.repo) as api:
        report_forecast(context.account, api, event.thread, forecast, ends.upstream)
