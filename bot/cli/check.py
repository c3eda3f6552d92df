"""`xla-bisect check`: what a new pin will break, without a build."""

import sys
from typing import Annotated

import typer
from pydantic import TypeAdapter, ValidationError

from bot.check import check
from bot.cli.options import Config, State, Text, Via, variables_for, with_via
from bot.cli.output import JsonOption, print_json, print_text, tell, terminal_style
from bot.cli.pin import configured_repo
from bot.report.forecast import forecast_data, forecast_text
from workers.config.errors import UserError
from workers.config.loading import load_settings
from workers.config.settings import Address, Repo
from workers.git.mirror import absolute, open_source
from workers.pins import Projects, find_pin


def command(
    consumer: Annotated[str, typer.Option(metavar="PATH|URL", help="The project that pins XLA.")],
    upstream: Annotated[Text, typer.Option(metavar="PATH|URL", help="XLA's repository [default: openxla/xla].")] = None,
    head: Annotated[str, typer.Option(metavar="REV", help="The consumer's commit to examine.")] = "HEAD",
    base: Annotated[Text, typer.Option(metavar="REV", help="The consumer before --head moved the pin.")] = None,
    to: Annotated[Text, typer.Option(metavar="XLA_REV", help="Where the pin would move [default: XLA's HEAD].")] = None,
    patch: Annotated[bool, typer.Option("--patch", help="Print the patch that adapts the consumer.")] = False,
    via: Via = None,
    config: Config = None,
    state: State = None,
    as_json: JsonOption = False,
    repo: Annotated[
        Text, typer.Option(metavar="OWNER/NAME", help="The consumer's name on GitHub and in the config.")
    ] = None,
    comment: Annotated[int | None, typer.Option(metavar="N", help="Show the findings on this PR of --repo.")] = None,
) -> None:
    """Say what a new pin will break in the consumer, and what to change, without building anything.

    \b
    Examples:
      xla-bisect check --consumer . --upstream ~/xla --base main
      xla-bisect check --consumer . --upstream ~/xla --to HEAD --patch | git apply
    """
    if comment and not (repo and base):
        raise UserError("--comment reports on a pull request; give --repo OWNER/NAME and its --base.")
    settings, variables = load_settings(config), variables_for(state)
    address = _address(consumer, "--consumer")
    project = open_source(address, variables.state, [head, *filter(None, [base])], refresh=True)
    named = settings.find_repo(repo or "")
    configured = with_via(named[1] if named else configured_repo(settings, project) or Repo(), via)
    projects = Projects.mirrored_in(variables.state, configured)
    # A mirror is told the pin, which may lie on no branch.
    pinned = find_pin(project, project.resolve(head, "The head"), configured.pin, projects).commit
    address = _address(upstream, "--upstream") if upstream else configured.upstream
    xla = open_source(address, variables.state, [pinned] if base else [pinned, to or "HEAD"])
    forecast = check(
        project, xla, head, base=base, to=to, settings=configured, limits=settings.limits, projects=projects
    )
    if as_json:
        print_json(forecast_data(forecast) | ({"patch": forecast.patch.decode(errors="replace")} if patch else {}))
    elif patch:
        # Byte for byte, since it must match the consumer's files. The findings go beside it.
        tell(forecast_text(forecast, terminal_style(), offer_patch=False))
        sys.stdout.buffer.write(forecast.patch)
    else:
        print_text(forecast_text(forecast, terminal_style()))
    if repo and comment and forecast.old_pin != forecast.new_pin:
        from bot.github.once import post_forecast

        if posted := post_forecast(variables, repo, comment, forecast, address):
            tell(f"Posted {posted}")
    raise typer.Exit(int(forecast.is_broken))


def _address(given: str, option: str) -> str:
    try:
        return TypeAdapter[str](Address).validate_python(absolute(given))
    except ValidationError as error:
        raise UserError(f"{option} {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None
