from pathlib import Path
from typing import Annotated

import typer

from groningen.cli.options.common import JsonOption, option


def restore(
    directories: Annotated[
        list[Path] | None, typer.Argument(metavar="[DIR]...", help="A group's settings directory.")
    ] = None,
    locator: Annotated[
        str | None,
        option("--config", "LOCATOR", "Restore its managed groups, and probe their health."),
    ] = None,
    timeout: Annotated[
        str, typer.Option(metavar="TIME", help="How long each subject may take to come back.")
    ] = "5m",
    as_json: JsonOption = False,
) -> None:
    """Put managed canaries back on their own flags, one by one. It needs no service to be up.

    A pipeline that is still using them pauses.
    """
    from groningen.cli.commands.restore import run
    from groningen.cli.options.parsing import duration

    time = duration("--timeout", timeout)
    run.run(directories or [], locator, time.total_seconds() if time else 0, as_json)
