"""Helpers for protobuf messages: durations, enum names, and walking over string fields."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message


@dataclass(frozen=True)
class Text:
    """One string value inside a protobuf message, with its location so that it can be replaced."""

    owner: Message
    field: Any
    # The position within a repeated field.
    index: int | None
    path: str
    value: str

    def replace(self, value: str) -> None:
        if self.index is None:
            setattr(self.owner, self.field.name, value)
        else:
            getattr(self.owner, self.field.name)[self.index] = value


def seconds_of(duration: Duration) -> float:
    return duration.seconds + duration.nanos / 1e9


def enum_word(enum: Any, value: int) -> str:
    """Return an enum value's name in lower case without its prefix: "g1" for COLLECTOR_G1."""
    prefix = enum.Name(0).removesuffix("UNSPECIFIED")
    return str(enum.Name(value).removeprefix(prefix).lower())


@functools.cache
def is_text(field: Any) -> bool:
    """Return whether a field holds strings: a single one, a list, or a map's values."""
    return bool(_value_field(field).type == field.TYPE_STRING)


@functools.cache
def held_type(field: Any) -> Any:
    """Return the descriptor of the messages in a field or in a map's values, or else None."""
    return _value_field(field).message_type


@functools.cache
def types_within(kind: Any) -> frozenset[Any]:
    """Return a message type's descriptor, and those of the messages it can hold at any depth."""
    found = [kind]
    for each in found:
        found += {field.message_type for field in each.fields} - {None, *found}
    return frozenset(found)


def children(message: Message, is_wanted: Callable[[Any], bool]) -> Iterator[Message]:
    """Yield a message's direct submessages, if `is_wanted` accepts their type's descriptor."""
    for field, value in message.ListFields():
        if (kind := held_type(field)) and is_wanted(kind):
            yield from value.values() if _is_map(field) else value if field.is_repeated else [value]


def texts_of(message: Message, prefix: str = "") -> Iterator[Text]:
    """Yield every string in a message and its nested messages, except those in maps."""
    for field, value in message.ListFields():
        if (field.message_type or is_text(field)) and not _is_map(field):
            for index, each in enumerate(value) if field.is_repeated else [(None, value)]:
                path = prefix + field.name + ("" if index is None else f"[{index}]")
                if field.message_type:
                    yield from texts_of(each, f"{path}.")
                else:
                    yield Text(message, field, index, path, each)


def _value_field(field: Any) -> Any:
    return field.message_type.fields_by_name["value"] if _is_map(field) else field


@functools.cache
def _is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)
