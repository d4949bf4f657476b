"""The entry point. It keeps `groningen launch` clear of what the other commands import."""

import gc
import sys


def main() -> None:
    if sys.argv[1:2] == ["launch"]:
        from groningen.cli.launch import launch

        sys.exit(launch(sys.argv[2:]))
    if sys.argv[1:2] != ["serve"]:
        # Collecting while libraries are imported takes a fifth of a command's start. A service
        # starts once, and should rather free its garbage soon.
        gc.set_threshold(50_000)
    from groningen.telemetry.variables import use_own_variables

    use_own_variables()
    from groningen.cli.main import run

    run()
