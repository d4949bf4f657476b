"""Puts the console's parts together."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from groningen.rpc.surroundings import Surroundings
from groningen.services.console.conductor.conductor import Conductor
from groningen.services.console.control.servicer import Control


@contextlib.asynccontextmanager
async def running(surroundings: Surroundings) -> AsyncIterator[Control]:
    conductor = Conductor(surroundings)
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(conductor.close)
        # An embedded console conducts only what it is asked to, not what an earlier run left.
        if not surroundings.scope:
            stack.callback(asyncio.create_task(conductor.adopt_all_shared()).cancel)
        yield Control(surroundings, conductor)
