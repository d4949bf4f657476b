"""The entry point. It runs `groningen launch` without importing the other commands."""

import gc
import sys


def main() -> None:
    if sys.argv[1:2] == ["launch"]:
        from groningen.cli.launch import launch

        sys.exit(launch(sys.argv[2:]))
    if sys.argv[1:2] != ["serve"]:
        # Garbage collection during imports takes a fifth of a command's start-up, so collect less
        # often. `serve` is long-lived, and keeps the default so that it frees memory promptly.
        gc.set_threshold(50_000)
    from groningen.telemetry.variables import use_own_variables

    use_own_variables()
    from groningen.cli.main import run

    run()
