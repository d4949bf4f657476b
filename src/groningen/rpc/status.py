"""Our errors as gRPC statuses, and back. No servicer does this itself."""

import grpc
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from groningen.errors import (
    ConflictError,
    GroningenError,
    InputError,
    NotFoundError,
    UnavailableError,
)

# Subclasses come before their bases.
_CODES: dict[type[GroningenError], grpc.StatusCode] = {
    NotFoundError: grpc.StatusCode.NOT_FOUND,
    InputError: grpc.StatusCode.INVALID_ARGUMENT,
    UnavailableError: grpc.StatusCode.UNAVAILABLE,
    ConflictError: grpc.StatusCode.ABORTED,
    GroningenError: grpc.StatusCode.FAILED_PRECONDITION,
}
_TRANSIENT = (grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)
# The message travels twice in the trailers, which gRPC limits to 8 kB.
_MAX_MESSAGE_BYTES = 1500


def to_status(error: GroningenError) -> grpc.Status:
    code = next(code for kind, code in _CODES.items() if isinstance(error, kind))
    message = str(error).encode(errors="replace")[:_MAX_MESSAGE_BYTES].decode(errors="ignore")
    proto = status_pb2.Status(code=code.value[0], message=message)
    proto.details.add().Pack(error_details_pb2.ErrorInfo(reason=code.name, domain="groningen"))
    status: grpc.Status = rpc_status.to_status(proto)
    return status


def to_error(failure: grpc.aio.AioRpcError) -> GroningenError:
    message = failure.details() or failure.code().name
    if failure.code() in _TRANSIENT:
        return UnavailableError(message)
    kind = next((kind for kind, code in _CODES.items() if code == failure.code()), GroningenError)
    return kind(message)
