"""Runs a command's services until they are done, or a signal asks them to stop."""

import asyncio
import contextlib
import logging
import os
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

from groningen.errors import UnavailableError
from groningen.store import StoreError
from groningen.telemetry.logs import LogFormat, start_logging
from groningen.telemetry.providers import recording

ResultT = TypeVar("ResultT")
_SILENT_SECONDS = 3
_STILL_ENDING = "Still shutting down, so that nothing is left running."

log = logging.getLogger(__name__)


class Interrupted(Exception):
    """A signal ended the work, and everything has been shut down."""

    def __init__(self, signal_number: int) -> None:
        self.exit_status = 128 + signal_number


def run_until_signal(
    work: Coroutine[Any, Any, ResultT],
    service_name: str,
    log_format: LogFormat = "plain",
    *,
    for_prometheus: bool = False,
) -> ResultT:
    """Raises Interrupted."""
    start_logging(log_format)
    with contextlib.closing(work), recording(service_name, for_prometheus=for_prometheus):
        return asyncio.run(_interruptible(work))


async def _interruptible(work: Coroutine[Any, Any, ResultT]) -> ResultT:
    task = asyncio.create_task(work)
    received: list[int] = []

    def stop(number: int) -> None:
        if received:
            # The keepers end every JVM and the store when we are gone.
            os._exit(128 + number)
        received.append(number)
        asyncio.get_running_loop().call_later(_SILENT_SECONDS, log.warning, _STILL_ENDING)
        task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # `nohup` has us ignore a hang-up.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
    try:
        return await task
    except asyncio.CancelledError:
        if not received:
            raise
        raise Interrupted(received[0]) from None
    except StoreError as error:
        raise UnavailableError(f"can't use Redis: {error}") from None
