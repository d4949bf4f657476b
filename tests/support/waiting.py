"""Waits for conditions, never for a length of time."""

import asyncio
import time

PATIENCE_SECONDS = 60


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


async def eventually(condition):
    """Await the coroutine function until its result is truthy, and return that result."""
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not (result := await condition()):
            await asyncio.sleep(0.02)
    return result
