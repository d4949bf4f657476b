"""Redis connections that never lose a cancellation.

redis-py sends through `asyncio.wait_for`, which before Python 3.12 swallows a cancellation that
arrives as the write completes. A task would then outlive Ctrl-C.
"""

import asyncio
from typing import Any

from redis.asyncio.connection import AbstractConnection


def cancellable(connection_class: type[AbstractConnection]) -> type[AbstractConnection]:
    async def send_packed_command(self: AbstractConnection, *args: Any, **kwargs: Any) -> None:
        task = asyncio.current_task()
        assert task is not None
        requests_before = task.cancelling()
        await connection_class.send_packed_command(self, *args, **kwargs)
        if task.cancelling() > requests_before:
            # Its reply would otherwise be read as the next command's.
            await self.disconnect(nowait=True)
            raise asyncio.CancelledError

    overrides = {"send_packed_command": send_packed_command}
    return type(connection_class.__name__, (connection_class,), overrides)
