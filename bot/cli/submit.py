"""`xla-bisect submit`."""

import getpass
from contextlib import suppress
from typing import Annotated

from typer import Option

from bot.cli import options
from bot.cli.attachments import attachments
from bot.cli.output import JsonOption
from bot.cli.queue import queue_connection
from bot.cli.waiting import report_queued
from bot.coordinator.package_requests import about_package
from bot.queue.requests import RequestQueue
from bot.record.request import Mode, Origin, Request
from bot.service.served_settings import served_settings, with_addresses
from workers.config.errors import UserError
from workers.config.loading import load_settings
from workers.config.settings import DEFAULT_ENVIRONMENT
from workers.presets.recipes import environment_of, test_of


def command(
    repo: Annotated[str, Option(metavar="OWNER/NAME", help="One of the service's repositories.")],
    pr: Annotated[int | None, Option(min=1, metavar="N", help="A pull request that moves the pin.")] = None,
    good: options.Good = None,
    bad: options.Bad = None,
    log: options.Log = None,
    verify: Annotated[str | None, Option(metavar="REV", help="Confirm or clear this commit.")] = None,
    find_fix: options.FindFix = False,
    dependency: options.Dependency = None,
    all: options.AllBreaks = False,
    workaround: options.Workaround = False,
    environment: options.Environment = DEFAULT_ENVIRONMENT,
    test_name: options.TestName = None,
    wait: options.Wait = False,
    config: options.Config = None,
    state: options.State = None,
    json: JsonOption = False,
    package: options.PackageName = None,
    test: Annotated[str | None, Option(metavar="CMD", help="With --package: the test to run.")] = None,
    file: options.Files = None,
    fail_on: options.FailOn = None,
    same_output: options.SameOutput = False,
    hint: options.Hints = None,
    triage: Annotated[bool, Option("--triage", help="With --package: stop before any source build.")] = False,
) -> None:
    """Queue a bisection in the service.

    \b
    Examples:
      xla-bisect submit --repo pytorch/xla --pr 1234 --wait
      xla-bisect submit --repo pytorch/xla --good GOOD --bad BAD --log ci.log
    """
    mode: Mode = "verify" if verify else "fix" if find_fix or dependency else "culprit"
    if mode == "culprit" and not (package or pr or (good and bad)):
        raise UserError("The range is missing; give --pr, or --good and --bad.")
    if (test or triage) and not package:
        raise UserError("--test and --triage are for a package's releases; give --package too.")
    files = attachments(file or (), test)
    question = options.question_in(locals())
    variables = options.variables_for(state)
    with queue_connection(variables) as redis:
        settings = served_settings(redis) or with_addresses(load_settings(config), variables)
        if (found := settings.find_repo(repo)) is None:
            known = f"use one of {', '.join(settings.repos)}, or " if settings.repos else ""
            raise UserError(f'The service has no repository {repo}; {known}add [repos."{repo}"] to its config.')
        name, configured = found
        environment_of(configured, environment)
        test_of(configured, test_name)
        request = Request(
            repo=name,
            settings=configured.but(test=test, metric=None) if test else configured,
            limits=settings.limits,
            origin=Origin(kind="submit", user=_user()),
            pr=pr,
            target=options.target_from(log),
            files=files,
            hints=tuple(hint or ()),
            **question,
        )
        request = options.judged_by_output(request, fail_on, same_output=same_output)
        if package:
            request = about_package(request, package, builds=not triage)
        report_queued(redis, RequestQueue(redis).submit(request), wait=wait, as_json=json)


def _user() -> str | None:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return None
