"""The entry point: registers the commands and turns errors into exit statuses."""

import sys

import typer

from groningen.errors import GroningenError

app = typer.Typer(
    help="Finds better JVM garbage-collector settings, and confirms them on fresh runs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    try:
        app()
    except GroningenError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
