"""`xla-bisect doctor`."""

from dataclasses import asdict

import typer

from bot.cli.local_config import named_or_local
from bot.cli.options import Config, State, variables_for
from bot.cli.output import JsonOption, print_json, print_text, tell


def command(config: Config = None, state: State = None, json: JsonOption = False) -> None:
    """Check the set-up, and give a remedy for each fault."""
    from bot.service.checkup import check_everything

    checks = []
    for check in check_everything(named_or_local(config), variables_for(state), tell):
        checks.append(check)
        if not json:
            print_text(f"{'ok  ' if check.ok else 'FAIL'}  {check.name}: {check.detail}")
    healthy = all(check.ok for check in checks)
    if json:
        print_json({"ok": healthy, "checks": [asdict(check) for check in checks]})
    raise typer.Exit(0 if healthy else 1)
