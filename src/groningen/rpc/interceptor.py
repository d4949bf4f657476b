"""Wraps every RPC handler: checks the token, turns errors into statuses, and masks secrets.

Pages, reports, exports and the command line all read through here, so every stored record crosses
this boundary on its way out.
"""

import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import grpc
from google.protobuf.descriptor_pb2 import MethodOptions
from google.protobuf.message import Message

from groningen import disk
from groningen.errors import DeniedError, GroningenError, UnavailableError
from groningen.formatting.reasons import fill_texts
from groningen.masking import known
from groningen.rpc.access import Caller, Tokens, current_caller
from groningen.rpc.services import CONSOLE, EXECUTOR
from groningen.rpc.status import to_status
from groningen.store import StoreError
from groningen.v1 import control_pb2

HEALTH_SERVICE = "grpc.health.v1.Health"

Context = grpc.aio.ServicerContext[Any, Any]

_CONTROL = control_pb2.DESCRIPTOR.services_by_name["ControlService"]
# Maps each method's path to whether the method only reads.
_CONTROL_METHODS = {
    f"/{_CONTROL.full_name}/{method.name}": method.GetOptions().idempotency_level
    == MethodOptions.NO_SIDE_EFFECTS
    for method in _CONTROL.methods
}
# The other services answer only with numbers and flags, so their responses need no masking.
_KNOW_SECRETS = (f"/{CONSOLE.proto_name}/", f"/{EXECUTOR.proto_name}/")

log = logging.getLogger(__name__)


class AccessInterceptor(grpc.aio.ServerInterceptor):
    """An interceptor that authorizes each call and masks its response.

    Given a Caller in place of Tokens, it admits every call as that caller. This is for Unix sockets
    in a private folder.
    """

    def __init__(self, tokens: Tokens | Caller) -> None:
        self._tokens = tokens

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any
    ) -> Any:
        handler, method = await continuation(handler_call_details), handler_call_details.method
        if handler is None or method.startswith(f"/{HEALTH_SERVICE}/"):
            return handler
        sides = (handler.request_streaming, handler.response_streaming)
        shape = "_".join("stream" if streaming else "unary" for streaming in sides)
        behavior = getattr(handler, shape)

        def shown(response: Any) -> Any:
            if method in _CONTROL_METHODS:
                fill_texts(response)
            return known.record(response) if method.startswith(_KNOW_SECRETS) else response

        async def reply(request: Any, context: Context) -> Any:
            async with self._guarded(method, request, context):
                return shown(await behavior(request, context))

        async def stream(request: Any, context: Context) -> AsyncIterator[Any]:
            async with (
                self._guarded(method, request, context),
                contextlib.aclosing(behavior(request, context)) as responses,
            ):
                async for response in responses:
                    yield shown(response)

        return handler._replace(**{shape: stream if handler.response_streaming else reply})

    @contextlib.asynccontextmanager
    async def _guarded(self, method: str, request: object, context: Context) -> AsyncIterator[None]:
        known.begin(*[request] if isinstance(request, Message) else [])
        try:
            caller = self._caller(context)
            _require_method(caller, method)
            current_caller.set(caller)
            yield
        except GroningenError as error:
            await _abort(context, error)
        except StoreError as error:
            await _abort(context, UnavailableError(f"can't use Redis: {error}"))
        except Exception as error:
            if isinstance(error, OSError) and disk.is_disk_full_error(error):
                await _abort(context, GroningenError(disk.cause_of(error)))
            log.exception("%s hit a bug", method)
            await context.abort(grpc.StatusCode.UNKNOWN, known.text(f"internal error: {error!r}"))

    def _caller(self, context: Context) -> Caller:
        if isinstance(self._tokens, Caller):
            return self._tokens
        metadata: Any = context.invocation_metadata() or ()
        return self._tokens.admit(next((v for key, v in metadata if key == "authorization"), ""))


def _require_method(caller: Caller, method: str) -> None:
    """Raise DeniedError unless the caller may use the RPC. Handlers check access to pipelines."""
    if caller.is_operator or method.startswith("/grpc.reflection."):
        return
    if method not in _CONTROL_METHODS:
        raise DeniedError(f"token {caller.name} is only for the Control API")
    if caller.read_only and not _CONTROL_METHODS[method]:
        raise DeniedError(f"token {caller.name} is read-only")


async def _abort(context: Context, error: GroningenError) -> None:
    status = to_status(error)
    await context.abort(status.code, status.details, status.trailing_metadata)
