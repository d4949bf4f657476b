"""Adapts redis-py's connections to survive failovers, explain errors and honour cancellation."""

import asyncio
from typing import Any

from redis import exceptions
from redis.asyncio.connection import AbstractConnection

_AT_MAXMEMORY = "Redis has reached its maxmemory; delete pipelines, or raise that limit"


def patched(base: type[AbstractConnection]) -> type[AbstractConnection]:
    """Return a subclass of a redis-py connection class that has this module's fixes."""

    async def send_packed_command(self: AbstractConnection, *args: Any, **kwargs: Any) -> None:
        # redis-py sends through `asyncio.wait_for`, which before Python 3.12 swallows a
        # cancellation that arrives as the write completes. A task would then outlive Ctrl-C.
        task = asyncio.current_task()
        assert task is not None
        requests_before = task.cancelling()
        await base.send_packed_command(self, *args, **kwargs)
        if task.cancelling() > requests_before:
            # Its reply would otherwise be read as the next command's.
            await self.disconnect(nowait=True)
            raise asyncio.CancelledError

    async def read_response(self: AbstractConnection, *args: Any, **kwargs: Any) -> Any:
        try:
            return await base.read_response(self, *args, **kwargs)
        except exceptions.ReadOnlyError:
            # The command is sent again on a new connection, to wherever the address leads now.
            await self.disconnect(nowait=True)
            raise exceptions.ConnectionError("its address leads to a read-only replica") from None
        except exceptions.OutOfMemoryError:
            raise exceptions.OutOfMemoryError(_AT_MAXMEMORY) from None
        except exceptions.ResponseError as error:
            # A server quotes the arguments of a command that it doesn't know.
            if self.password:
                error.args = (str(error).replace(self.password, "***"),)
            raise

    overrides = {"send_packed_command": send_packed_command, "read_response": read_response}
    return type(base.__name__, (base,), overrides)
