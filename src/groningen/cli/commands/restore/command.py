from pathlib import Path

import typer

from groningen.cli.options.common import JsonOption, option


def restore(
    directories: list[Path] | None = typer.Argument(
        None, metavar="[DIR]...", help="A group's settings directory."
    ),
    locator: str | None = option(
        "--config", "LOCATOR", "Restore its managed groups, and probe their health."
    ),
    timeout: str = typer.Option(
        "5m", metavar="TIME", help="How long each subject may take to come back."
    ),
    as_json: JsonOption = False,
) -> None:
    """Put managed canaries back on their own flags, one by one. It needs no service to be up.

    A pipeline that is still using them pauses.
    """
    from groningen.cli.commands.restore import run
    from groningen.cli.options.parsing import duration

    time = duration("--timeout", timeout)
    run.run(directories or [], locator, time.total_seconds() if time else 0, as_json)
