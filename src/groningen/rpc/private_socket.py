"""Runs a gRPC server that is meant only for calls from its own process."""

import contextlib
import os
import tempfile
from collections.abc import AsyncIterator, Mapping
from typing import Any

from groningen.rpc.access import Caller, Tokens
from groningen.rpc.server import serving
from groningen.rpc.services import Service


@contextlib.asynccontextmanager
async def serving_privately(
    servicers: Mapping[Service[Any], object], tokens: Tokens | Caller
) -> AsyncIterator[str]:
    """Serve on a private Unix socket, and yield its address.

    The socket keeps no name on disk, so a killed process leaves nothing behind.
    """
    async with contextlib.AsyncExitStack() as stack:
        with tempfile.TemporaryDirectory(prefix="groningen-") as folder:
            await stack.enter_async_context(serving(servicers, f"unix:{folder}/socket", tokens))
            descriptor = os.open(f"{folder}/socket", os.O_PATH)
        stack.callback(os.close, descriptor)
        yield f"unix:/proc/self/fd/{descriptor}"
