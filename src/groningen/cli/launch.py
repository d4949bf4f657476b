"""The `groningen launch` command.

It runs at each start of a service, so it avoids importing typer.
"""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from groningen.config.syntax.durations import EXAMPLES, parse_duration

SUMMARY = "Run a managed canary, on the flags of its trial if it has one."
_UNATTENDED = "groningen.services.executor.drivers.managed.unattended"


def _seconds(text: str) -> float:
    if (time := parse_duration(text)) is None:
        raise argparse.ArgumentTypeError(f"it takes {EXAMPLES}, not {text!r}")
    return time.total_seconds()


def argument_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="groningen launch",
        usage="%(prog)s --settings FILE [--stop-timeout TIME] -- COMMAND...",
        description=f"{SUMMARY} With a missing, damaged or expired FILE it runs COMMAND as it is.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--settings",
        metavar="FILE",
        required=True,
        help="The subject's index, in the group's settings directory.",
    )
    parser.add_argument(
        "--stop-timeout",
        metavar="TIME",
        type=_seconds,
        default=30,
        help="How long a JVM that is being restarted gets after SIGTERM. Default: 30s.",
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, help="`java` or a start script.")
    return parser


def launch(arguments: Sequence[str]) -> int:
    from groningen.launcher.files import SubjectFiles
    from groningen.launcher.supervision import supervise
    from groningen.launcher.turn import Turn

    parser = argument_parser()
    options = parser.parse_args(arguments)
    command = options.command[options.command[:1] == ["--"] :]
    if not command or not command[0]:
        parser.error("name the command to run, as in: -- java -jar app.jar")
    files = SubjectFiles(Path(options.settings).absolute())
    turn = Turn([sys.executable, "-P", "-m", _UNATTENDED, files.settings.name])
    status = supervise(files, command, options.stop_timeout, turn)
    if status < 0:
        _exit_by_signal(-status)
    return status if status >= 0 else 128 - status


def _exit_by_signal(number: int) -> None:
    """Kill this process with the signal that killed the JVM, so that a supervisor sees it."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    os.kill(os.getpid(), number)
