"""What surrounds every handler: the check of the caller's token, and errors turned to statuses."""

import contextlib
import hmac
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from typing import Any

import grpc

from groningen.errors import GroningenError, UnavailableError
from groningen.rpc.status import to_status
from groningen.store import StoreError

HEALTH_SERVICE = "grpc.health.v1.Health"

Context = grpc.aio.ServicerContext[Any, Any]


class Guard(grpc.aio.ServerInterceptor):
    """With no tokens anyone is let in, which is for Unix sockets in a private folder."""

    def __init__(self, tokens: Collection[str]) -> None:
        self._headers = [f"Bearer {token}".encode() for token in tokens]

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any
    ) -> Any:
        handler = await continuation(handler_call_details)
        if handler is None or handler_call_details.method.startswith(f"/{HEALTH_SERVICE}/"):
            return handler
        sides = (handler.request_streaming, handler.response_streaming)
        shape = "_".join("stream" if streaming else "unary" for streaming in sides)
        behavior = getattr(handler, shape)

        async def reply(request: Any, context: Context) -> Any:
            async with self._guarded(context):
                return await behavior(request, context)

        async def stream(request: Any, context: Context) -> AsyncIterator[Any]:
            async with self._guarded(context):
                async for response in behavior(request, context):
                    yield response

        return handler._replace(**{shape: stream if handler.response_streaming else reply})

    @contextlib.asynccontextmanager
    async def _guarded(self, context: Context) -> AsyncIterator[None]:
        if self._headers and not self._is_known(context):
            await context.abort(grpc.StatusCode.UNAUTHENTICATED, "a valid bearer token is needed")
        try:
            yield
        except GroningenError as error:
            await _abort(context, error)
        except StoreError as error:
            await _abort(context, UnavailableError(f"can't use Redis: {error}"))

    def _is_known(self, context: Context) -> bool:
        metadata: Any = context.invocation_metadata() or ()
        shown = next((value for key, value in metadata if key == "authorization"), "")
        return any(hmac.compare_digest(shown.encode(), header) for header in self._headers)


async def _abort(context: Context, error: GroningenError) -> None:
    status = to_status(error)
    await context.abort(status.code, status.details, status.trailing_metadata)
