"""Fills {host}, {port}, {index} and {seconds} into a server's commands and addresses."""

from collections.abc import Iterable
from copy import deepcopy

from google.protobuf.message import Message

from groningen.config.loads import probe_for
from groningen.v1.config_pb2 import ServerConfig

HOST = "{host}"
INDEX = "{index}"
PORT = "{port}"
SECONDS = "{seconds}"


def filled(texts: Iterable[str], **values: int | str) -> list[str]:
    """Replace each given {name} in the texts with its value, and leave other braces alone."""
    result = list(texts)
    for name, value in values.items():
        result = [text.replace(f"{{{name}}}", str(value)) for text in result]
    return result


def for_subject(
    server: ServerConfig, index: int, port: int, host: str = "localhost"
) -> ServerConfig:
    """Return a copy of the server's settings with one subject's index, port and host filled in."""
    own = deepcopy(server)
    own.first_port = port
    if own.HasField("load") and not own.ready.ListFields():
        own.ready.CopyFrom(probe_for(own.load))
    if port and not own.ready.ListFields():
        own.ready.tcp_address = f"{HOST}:{PORT}"
    for message in (own, own.ready, own.load, *own.metrics):
        _fill(message, index=index, port=port, host=host)
    return own


def _fill(message: Message, **values: int | str) -> None:
    for field, value in message.ListFields():
        if field.name in ("body_file", "requests_file"):
            # The executor has checked these paths as they are.
            continue
        if field.type == field.TYPE_STRING and field.is_repeated:
            value[:] = filled(value, **values)
        elif field.type == field.TYPE_STRING:
            setattr(message, field.name, *filled([value], **values))
