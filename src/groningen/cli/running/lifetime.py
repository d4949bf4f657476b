"""Runs a command's services until they are done or a signal comes, and bounds their shutdown."""

import asyncio
import contextlib
import logging
import os
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

from groningen.deadline import shutdown
from groningen.errors import UnavailableError
from groningen.store import StoreError
from groningen.telemetry.logs import LogFormat, start_logging
from groningen.telemetry.providers import recording

ResultT = TypeVar("ResultT")
_CANCEL_TIMEOUT_SECONDS = 2
_SILENT_SECONDS = 3
_STILL_ENDING = "Still shutting down, so that nothing is left running."

log = logging.getLogger(__name__)


class Interrupted(Exception):
    def __init__(self, signal_number: int) -> None:
        self.exit_status = 128 + signal_number


def run_until_signal(
    work: Coroutine[Any, Any, ResultT],
    service_name: str,
    log_format: LogFormat = "plain",
    *,
    for_prometheus: bool = False,
    drain_seconds: float = 0,
) -> ResultT:
    """Run the coroutine in a new event loop. Raises Interrupted if a signal ends it."""
    start_logging(log_format)
    with (
        contextlib.closing(work),
        recording(service_name, for_prometheus=for_prometheus),
        # Not `asyncio.run`, which waits without end for the tasks and threads that are left.
        contextlib.closing(asyncio.new_event_loop()) as loop,
    ):
        asyncio.set_event_loop(loop)
        try:
            return loop.run_until_complete(_interruptible(work, drain_seconds))
        finally:
            loop.run_until_complete(_cancel_remaining_tasks())
            asyncio.set_event_loop(None)
            shutdown.end()


async def _interruptible(work: Coroutine[Any, Any, ResultT], drain_seconds: float) -> ResultT:
    task, loop = asyncio.create_task(work), asyncio.get_running_loop()
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        if received:
            # On a second signal, exit at once. The keeper processes end the JVMs and Redis.
            os._exit(128 + number)
        received.append(number)
        shutdown.begin(128 + number, drain_seconds)

    def stop() -> None:
        loop.call_later(_SILENT_SECONDS, log.warning, _STILL_ENDING)
        task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under `nohup`, SIGHUP is ignored, and must stay so.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            loop.add_signal_handler(number, stop)
            # The loop is still woken, and this handler runs even while a call blocks the loop.
            signal.signal(number, note)
    try:
        return await task
    except asyncio.CancelledError:
        if not received:
            raise
        raise Interrupted(received[0]) from None
    except StoreError as error:
        raise UnavailableError(f"can't use Redis: {error}") from None


async def _cancel_remaining_tasks() -> None:
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks, timeout=_CANCEL_TIMEOUT_SECONDS)
    closing = asyncio.create_task(asyncio.get_running_loop().shutdown_asyncgens())
    await asyncio.wait([closing], timeout=_CANCEL_TIMEOUT_SECONDS)
