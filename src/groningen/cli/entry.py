"""The entry point. It keeps `groningen launch` clear of what the other commands import."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["launch"]:
        from groningen.cli.launch import launch

        sys.exit(launch(sys.argv[2:]))
    from groningen.telemetry.variables import use_own_variables

    use_own_variables()
    from groningen.cli.main import run

    run()
