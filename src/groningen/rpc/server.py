"""Runs a gRPC server that checks each call's token, masks secrets and turns errors into statuses.

Pages, reports, exports and the command line all read through here, so every stored record crosses
this boundary on its way out.
"""

import contextlib
import logging
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.descriptor_pb2 import MethodOptions
from google.protobuf.message import Message
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from opentelemetry.instrumentation.grpc import aio_server_interceptor, filters

from groningen import disk
from groningen.errors import DeniedError, GroningenError, InputError, UnavailableError
from groningen.formatting.reasons import fill_texts
from groningen.masking import known
from groningen.rpc.access import Caller, Tokens, current_caller
from groningen.rpc.channels import MAX_MESSAGE_BYTES, Tls
from groningen.rpc.services import CONSOLE, EXECUTOR, Service
from groningen.rpc.status import to_status
from groningen.store import StoreError
from groningen.v1 import control_pb2

_GRACE_SECONDS = 1.0
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # Otherwise two servers silently share a port.
    ("grpc.so_reuseport", 0),
    # Callers ping during long, quiet streams; see `channels.py`.
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
]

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


@dataclass(frozen=True)
class Server:
    port: int
    health: health.aio.HealthServicer


@contextlib.asynccontextmanager
async def serving(
    servicers: Mapping[Service[Any], object],
    address: str,
    tokens: Tokens | Caller,
    tls: Tls | None = None,
) -> AsyncIterator[Server]:
    """Serve the services at HOST:PORT or unix:PATH for the length of the `with` block.

    For a socket in a private folder, `tokens` may be a Caller, as whom every call is admitted.
    """
    tracing: Any = aio_server_interceptor
    not_health = filters.negate(filters.health_check())
    server = grpc.aio.server(
        interceptors=[tracing(filter_=not_health), _AccessInterceptor(tokens)], options=_OPTIONS
    )
    checks = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    for service, servicer in servicers.items():
        service.add_to_server(servicer, server)
        await checks.set(service.proto_name, health_pb2.HealthCheckResponse.SERVING)
    names = [service.proto_name for service in servicers]
    names += [health.SERVICE_NAME, reflection.SERVICE_NAME]
    reflection.enable_server_reflection(names, server)
    try:
        if tls and tls.certificate:
            port = server.add_secure_port(address, tls.server_credentials())
        else:
            port = server.add_insecure_port(address)
    except RuntimeError:
        raise InputError(f"can't listen on {address}: it is in use, or not this host's") from None
    await server.start()
    try:
        yield Server(port, checks)
    finally:
        await checks.enter_graceful_shutdown()
        await server.stop(_GRACE_SECONDS)


@contextlib.asynccontextmanager
async def serving_privately(
    servicers: Mapping[Service[Any], object], tokens: Tokens | Caller
) -> AsyncIterator[str]:
    """Serve on a private Unix socket and yield its address. It leaves no file, even if killed."""
    async with contextlib.AsyncExitStack() as stack:
        with tempfile.TemporaryDirectory(prefix="groningen-") as folder:
            await stack.enter_async_context(serving(servicers, f"unix:{folder}/socket", tokens))
            descriptor = os.open(f"{folder}/socket", os.O_PATH)
        stack.callback(os.close, descriptor)
        yield f"unix:/proc/self/fd/{descriptor}"


class _AccessInterceptor(grpc.aio.ServerInterceptor):
    def __init__(self, tokens: Tokens | Caller) -> None:
        self._tokens = tokens

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any
    ) -> Any:
        handler, method = await continuation(handler_call_details), handler_call_details.method
        if handler is None or method.startswith(f"/{health.SERVICE_NAME}/"):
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
