"""Commands that run the daemon or prepare for it: serve, check and password."""

import os
from itertools import chain
from pathlib import Path

import click

from daemon.cli.options import site_config
from models.errors import Unusable

_COLOURS = {"ok": "green", "warning": "yellow", "FAILED": "red"}


class _WrongSettings(click.ClickException):
    """The unit does not restart the daemon after this exit status."""

    exit_code = os.EX_CONFIG


@click.command("check")
@site_config
def check_command(config: Path) -> None:
    """Test the settings, folders, ports, TLS files, each peer, the cluster and the model weights.

    Run it as the service's user. It exits with 1 if anything would keep the daemon from its work.
    """
    from daemon.check import CheckResult, run_checks
    from daemon.settings import load_settings

    failed = False
    for one in chain(
        [CheckResult("settings", "ok", f"{config} is valid.")], run_checks(load_settings(config))
    ):
        click.echo(
            f"{click.style(f'{one.verdict:8}', fg=_COLOURS[one.verdict])}{one.subject:14} {one.detail}"
        )
        failed |= one.verdict == "FAILED"
    if failed:
        raise SystemExit(1)


@click.command("serve")
@site_config
def serve_command(config: Path) -> None:
    """Run the daemon: receive studies, analyse them and send the reports.

    It exits with 78 if the settings are wrong.
    """
    from daemon.logs import start_logging
    from daemon.service import serve
    from daemon.settings import load_settings

    start_logging()
    try:
        settings = load_settings(config)
    except Unusable as error:
        raise _WrongSettings(str(error)) from error
    serve(settings)


@click.command("password")
@click.argument("user")
@click.option(
    "--role",
    type=click.Choice(["read", "enter", "administer"]),
    help="Read only, also enter clinical values, or do everything. By default, administer.",
)
def password_command(user: str, role: str | None) -> None:
    """Make the line for [console.users] that lets USER log in to the console."""
    import json

    from daemon.console.logins import hash_password

    password = click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    hashed = f'"{hash_password(password)}"'
    entry = f'{{ role = "{role}", password = {hashed} }}' if role else hashed
    click.echo(f"{json.dumps(user, ensure_ascii=False)} = {entry}")
