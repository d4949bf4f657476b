"""`groningen serve`."""

import asyncio
import contextlib
import ipaddress
import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from groningen.cli.common import DEFAULT_STATE, RedisOption, StateOption
from groningen.errors import InputError

_TOKEN_VARIABLE = "GRONINGEN_TOKEN"


def serve(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SERVICE]...",
            help="hypothesizer, generator, executor, extractor, validator, console. Default: all.",
        ),
    ] = None,
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Port 0 takes any that is free.")
    ] = "127.0.0.1:0",
    driver: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A driver that the executor may use: command. It needs at least one.",
        ),
    ] = None,
    unsafe_no_tls: Annotated[
        bool,
        typer.Option(
            "--unsafe-no-tls",
            help="Allow listening beyond loopback, where tokens travel unencrypted.",
        ),
    ] = False,
    state: StateOption = DEFAULT_STATE,
    redis: RedisOption = None,
) -> None:
    """Run services until stopped. They find each other through Redis.

    Callers need a bearer token: GRONINGEN_TOKEN if it is set, else the one that a console writes
    to its state folder.
    """
    from groningen.cli.lifetime import Interrupted, run_until_signal
    from groningen.host import Endpoint, shared_services
    from groningen.rpc.services import CONSOLE, EXECUTOR, SERVICES
    from groningen.state_folder import lock_state_folder

    for name in set(names or []) - SERVICES.keys():
        raise InputError(f"there is no service {name!r}; there are {', '.join(SERVICES)}")
    for name in set(driver or []) - {"command"}:
        raise InputError(f"there is no driver {name!r}; there is command")
    services = [service for name, service in SERVICES.items() if name in (names or SERVICES)]
    host, port = _host_and_port(listen, unsafe_no_tls)
    token = os.environ.get(_TOKEN_VARIABLE, "")
    needs_folder = redis is None or EXECUTOR in services

    async def run() -> None:
        with lock_state_folder(state) if needs_folder else contextlib.nullcontext() as folder:
            tokens = [token] if token else [_stored_token(state)] if CONSOLE in services else []
            async with shared_services(
                services, Endpoint(host, port, tokens), folder, redis, driver or []
            ) as address:
                print(
                    f"Serving {', '.join(each.name for each in services)} at {address}",
                    file=sys.stderr,
                )
                await asyncio.Event().wait()

    with contextlib.suppress(Interrupted):
        run_until_signal(run(), "groningen-" + "-".join(names) if names else "groningen")


def _host_and_port(listen: str, unsafe_no_tls: bool) -> tuple[str, int]:
    match = re.fullmatch(r"(.+):([0-9]{1,5})", listen)
    if match is None or int(match[2]) > 65535:
        raise InputError(f"--listen takes HOST:PORT, not {listen!r}")
    is_loopback = match[1] == "localhost"
    with contextlib.suppress(ValueError):
        is_loopback = ipaddress.ip_address(match[1].strip("[]")).is_loopback
    if not is_loopback and not unsafe_no_tls:
        raise InputError(
            f"{match[1]} is not a loopback address, and tokens would cross the network "
            "unencrypted; --unsafe-no-tls allows that"
        )
    return match[1], int(match[2])


def _stored_token(state: Path) -> str:
    from groningen.state_folder import stored_token

    token, path = stored_token(state)
    print(f"The console's token is in {path}", file=sys.stderr)
    return token
