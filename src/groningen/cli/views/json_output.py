"""Prints messages as JSON, with secrets masked, for `--json`."""

import json
from collections.abc import Iterable

from google.protobuf.message import Message

from groningen.config.files.documents import to_document
from groningen.masking import known


def print_json(message: Message) -> None:
    print(json.dumps(to_document(known.record(message)), indent=2))


def print_json_list(name: str, messages: Iterable[Message]) -> None:
    print(json.dumps({name: [to_document(known.record(each)) for each in messages]}, indent=2))
