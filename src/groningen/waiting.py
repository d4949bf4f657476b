import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


async def with_retries(
    operation: Callable[[], Awaitable[T]], error: type[Exception], pauses: Iterable[float]
) -> T:
    """Run the operation, and while it raises `error`, run it again after each pause, in seconds.

    The last attempt's error is raised. The operation must be safe to repeat.
    """
    for seconds in pauses:
        with contextlib.suppress(error):
            return await operation()
        await asyncio.sleep(seconds)
    return await operation()


async def wait_for_event(event: asyncio.Event, seconds: float) -> bool:
    """Wait at most `seconds` for the event to be set, and tell whether it is."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
