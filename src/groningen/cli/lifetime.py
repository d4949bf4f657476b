"""Runs a command's services until they are done, or a signal asks them to stop."""

import asyncio
import logging
import os
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

from groningen import telemetry

ResultT = TypeVar("ResultT")


class Interrupted(Exception):
    """A signal ended the work, and everything has been shut down."""

    def __init__(self, signal_number: int) -> None:
        self.exit_status = 128 + signal_number


def run_until_signal(work: Coroutine[Any, Any, ResultT], service_name: str) -> ResultT:
    """Raises Interrupted."""
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s: %(message)s")
    with telemetry.tracing(service_name):
        return asyncio.run(_interruptible(work))


async def _interruptible(work: Coroutine[Any, Any, ResultT]) -> ResultT:
    task = asyncio.create_task(work)
    received: list[int] = []

    def stop(number: int) -> None:
        if received:
            # The keepers end every JVM and the store when we are gone.
            os._exit(128 + number)
        received.append(number)
        task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # `nohup` has us ignore a hang-up.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
    try:
        return await task
    except asyncio.CancelledError:
        raise Interrupted(received[0]) from None
