import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from google.protobuf.message import Message

_CONTROL = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Remove escape sequences and control characters, which a subject's output may hold."""
    return _CONTROL.sub("", text)


def print_json(message: "Message") -> None:
    print(_as_json(message))


def print_json_list(name: str, messages: Iterable["Message"]) -> None:
    print(_as_json({name: list(messages)}))


def _as_json(value: object) -> str:
    """Return a value that holds protobuf messages as JSON, with secrets masked."""
    import json

    from groningen.config.files.documents import to_document
    from groningen.masking import known

    return json.dumps(value, indent=2, default=lambda message: to_document(known.record(message)))
