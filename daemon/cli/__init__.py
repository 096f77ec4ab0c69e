"""The `prostated` command.

Every click command or group in this package's modules is a subcommand. A command imports its work inside
its function, so that `--help` answers at once.
"""

import getpass
import importlib
import os
import pkgutil
from pathlib import Path
from typing import Any

import click

from prostated import BadArguments, TryLater, Unusable


def _subcommands() -> list[click.Command]:
    modules = [importlib.import_module(f"{__name__}.{one.name}") for one in pkgutil.iter_modules(__path__)]
    found = [one for module in modules for one in vars(module).values() if isinstance(one, click.Command)]
    nested = {one for group in found if isinstance(group, click.Group) for one in group.commands.values()}
    return [one for one in found if one not in nested]


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        # `sudo -u` keeps the caller's folder, such as /root. A worker process could not start in that.
        if not os.access(os.curdir, os.X_OK):
            os.chdir("/")
        try:
            return super().invoke(ctx)
        except BadArguments as error:
            raise click.UsageError(str(error)) from error
        except (Unusable, TryLater) as error:
            raise click.ClickException(str(error)) from error
        except PermissionError as error:
            if error.filename is None:
                raise
            denied = f"User {getpass.getuser()} has no access to {Path(error.filename).absolute()}."
            raise click.ClickException(f"{denied} Choose another place.") from error


@click.group(
    cls=_Commands,
    commands=_subcommands(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="prostated")
def main() -> None:
    """Prostate MRI and PSMA PET in by DICOM, Structured Reports out. For research; not a medical device."""
