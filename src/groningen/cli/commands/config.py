import os
import sys
from pathlib import Path

import typer

from groningen import disk
from groningen.cli.options.common import FormatOption, JsonOption, LocatorArgument, RunTimeOption
from groningen.errors import InputError

app = typer.Typer(help="Check and convert configuration files.", no_args_is_help=True)


@app.command()
def check(
    locator: LocatorArgument, run_time: RunTimeOption = None, as_json: JsonOption = False
) -> None:
    """Validate a configuration and print its plan. No subject or server is touched."""
    from groningen.cli.options.parsing import duration
    from groningen.cli.running.config_loader import ConfigLoader
    from groningen.cli.views.plan import report_plan
    from groningen.config.defaults import with_defaults
    from groningen.config.plan import plan_of
    from groningen.masking import known

    loader, time = ConfigLoader(locator), duration("--run-time", run_time)
    plan = plan_of(with_defaults(loader.loaded.config), time.total_seconds() if time else 0)
    report_plan(known.record(plan), loader, as_json)


@app.command()
def convert(
    locator: LocatorArgument,
    output: Path | None = typer.Argument(
        None, metavar="OUTPUT", help="A new file. Default: standard output."
    ),
    form: FormatOption = None,
) -> None:
    """Rewrite a configuration in the current format. Files of the original Groningen work too."""
    from groningen.cli.running.config_loader import ConfigLoader
    from groningen.config.files.formats import encode, format_of

    loader = ConfigLoader(locator)
    loader.print_warnings()
    data = encode(loader.loaded.config, form or (format_of(output) if output else "text"))
    if output is None or output == Path("-"):
        sys.stdout.buffer.write(data)
        return
    try:
        # The configuration may hold secrets, so only its owner may read the new file.
        with open(output, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(data)
    except OSError as error:
        raise InputError(f"can't create {output}: {disk.cause_of(error, output.parent)}") from None
