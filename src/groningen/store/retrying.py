"""Retries an operation on the store after an outage, or after another process's write."""

import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from redis import RedisError

from groningen.errors import ConflictError, UnavailableError
from groningen.waiting import with_retries

T = TypeVar("T")

_OUTAGE_PAUSES_SECONDS = (0.5,) * 600
_CONFLICT_RETRY_COUNT = 19


class WriteConflictError(ConflictError):
    """The store refused a write, because the record has changed since it was read."""


async def through_outages(operation: Callable[[], Awaitable[T]]) -> T:
    """Run the operation, and retry it for at least five minutes while Redis fails."""
    return await with_retries(operation, RedisError, _OUTAGE_PAUSES_SECONDS)


async def through_conflicts(record_name: str, update: Callable[[], Awaitable[T]]) -> T:
    """Call `update` again after each write conflict. Raises UnavailableError after too many."""
    pauses = (random.SystemRandom().uniform(0, 0.01 * n) for n in range(_CONFLICT_RETRY_COUNT))
    try:
        return await with_retries(update, WriteConflictError, pauses)
    except WriteConflictError:
        raise UnavailableError(f"too many calls are changing {record_name} at once") from None
