"""Options of the commands that run a pipeline themselves: `tune`, `compare` and `trace`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from groningen.cli.options.common import Texts, http_ports, option
from groningen.errors import InputError

Locator = Annotated[
    str | None, option("--config", "LOCATOR", "A configuration, in place of COMMAND and options.")
]
Limits = Annotated[
    Texts,
    option("--limit", "METRIC=VALUE", "A value that no run on trial may pass: pause_max=200ms."),
]
Jvm = Annotated[
    str | None,
    option(
        "--jvm",
        "NAME",
        "Of several JVMs, the one with this main class or jar. Default: the busiest.",
    ),
]
StartTimeout = Annotated[
    str | None,
    option(
        "--start-timeout",
        "TIME",
        "How long the command may take to start a JVM. Default: 8s; a pod, 5m.",
    ),
]
MaxRestarts = Annotated[
    int | None,
    option(
        "--max-restarts", "N", "How often its JVM may restart in one run. Default: 0; a pod, 1."
    ),
]
Prepare = Annotated[
    str | None,
    option("--prepare", "'COMMAND'", "Runs before each run, untimed, to undo what the last left."),
]
Check = Annotated[
    str | None,
    option(
        "--check",
        "'COMMAND'",
        "Your test of a run's work. It follows each run, reads its output, and must exit with 0.",
    ),
]
OkStatus = Annotated[
    Texts, option("--ok-status", "N,...", "Exit statuses that mean success, besides 0.")
]
Stdin = Annotated[
    Path | None,
    option("--stdin", "FILE", "What each run reads. Default: what is piped or redirected in."),
]
Seed = Annotated[
    int | None,
    typer.Option(
        min=0, max=2**32 - 1, metavar="N", help="The random seed, for repeatable choices."
    ),
]
Resume = Annotated[
    bool, typer.Option("--resume", help="Resume the state folder's latest pipeline of this kind.")
]
Web = Annotated[bool, typer.Option("--web", help="Serve the web console, and print a link to it.")]


def web_ports(web: bool, port: int | None) -> tuple[int, ...]:
    return http_ports(port) if web or port is not None else ()


def work_fields(
    prepare: str | None, check: str | None, ok_status: Texts, stdin: Path | None
) -> dict[str, Any]:
    from groningen.cli.options.server import arguments

    statuses = [each.strip() for text in ok_status or [] for each in text.split(",")]
    for status in (each for each in statuses if not each.isdecimal() or len(each) > 3):
        raise InputError(f"--ok-status takes numbers from 0 to 255, not {status!r}")
    return {
        "prepare_command": arguments("--prepare", prepare) or None,
        "check_command": arguments("--check", check) or None,
        "ok_statuses": [int(each) for each in statuses] or None,
        "stdin_file": stdin and os.path.realpath(stdin),
    }


def driver_sections(
    kubernetes: dict[str, Any] | None,
    command: Texts,
    jvm: str | None,
    deadline: str | None,
    start_timeout: str | None,
    max_restarts: int | None,
    work: dict[str, Any],
) -> dict[str, dict[str, Any] | None]:
    """Return the configuration's `command` section, and its `kubernetes` section if needed."""
    from groningen.cli.options.parsing import duration

    starts = {
        "start_timeout": duration("--start-timeout", start_timeout),
        "max_restart_count": max_restarts,
    }
    own = {"args": command or None, "main_jvm": jvm, "deadline": duration("--deadline", deadline)}
    own |= work
    if kubernetes is None:
        return {"command": own | starts}
    return {
        "command": own if any(each is not None for each in own.values()) else None,
        "kubernetes": kubernetes | starts,
    }
