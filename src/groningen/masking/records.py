"""Masks the secrets in the text fields of any protobuf message."""

import functools
import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, TypeVar

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from groningen.masking.fields import can_hold_maskable, is_maskable, maskable_bytes
from groningen.masking.names import MASK, is_secret_value
from groningen.masking.patterns import HINTS
from groningen.masking.texts import (
    is_distinctive,
    masked_text,
    masked_words,
    secrets_in_text,
    secrets_in_words,
    spellings,
)
from groningen.messages import children, types_within

MessageT = TypeVar("MessageT", bound=Message)

_SOURCES = ("Config", "Release")
_WEBHOOK_URL = "groningen.v1.WebhookConfig.url"
# Knowing a webhook's path is often all that it takes to post there.
_WEBHOOK_PATH = re.compile(r"(?s)(\w+://[^/?#]*)/?(.+)")


def masked(record: MessageT, values: frozenset[str] = frozenset()) -> MessageT:
    """Return a copy of the record with its secrets masked, or the record itself if it has none.

    Besides `values`, the secrets in the record's own configuration are masked wherever they occur.
    """
    if not (hints := _hints_in(record, _hints_for(values))):
        return record
    _mask(copy := deepcopy(record), values, hints)
    # Repeat until nothing changes, since an export is masked both before and after its checksum.
    return record if copy == record else masked(copy, values)


def secrets_of(record: Message) -> frozenset[str]:
    """Return the values of the secrets in a record's configurations and releases."""
    if _is_source(record):
        return _secrets_in(record.DESCRIPTOR, record.SerializeToString(deterministic=True))
    return frozenset().union(*map(secrets_of, children(record, _can_hold_source)))


@functools.lru_cache(2048)
def _secrets_in(kind: Any, data: bytes) -> frozenset[str]:
    source = GetMessageClass(kind).FromString(data)
    return frozenset(_declared(source) if _hints_in(source, _hints_for(frozenset())) else ())


def _declared(source: Message) -> Iterator[str]:
    for field, value in source.ListFields():
        if _is_command(field):
            yield from secrets_in_words(value)
        elif is_maskable(field):
            for text in value if field.is_repeated else [value]:
                yield from secrets_in_text(text)
        if field.full_name == _WEBHOOK_URL and (url := _WEBHOOK_PATH.fullmatch(value)):
            parts = [url[2], *re.split("[/?&=]", url[2])]
            # A path of mere words, like the service's name, turns up elsewhere too.
            yield from spellings(e for e in parts if is_distinctive(e) and re.search(r"\d", e))
    for child in children(source, can_hold_maskable):
        yield from _declared(child)


def _mask(
    record: Message, values: frozenset[str], hints: list[bytes], is_in_source: bool = False
) -> None:
    has_config = "config" in record.DESCRIPTOR.fields_by_name
    if (has_config or (_is_source(record) and not is_in_source)) and (own := secrets_of(record)):
        values |= own
        hints = _hints_in(record, _hints_for(values))
    is_in_source = is_in_source or _is_source(record)
    # A password like "shop" is masked in prose. In a path, a mask would only give it away.
    distinctive = _distinctive(values)
    for field, value in record.ListFields():
        if not is_maskable(field):
            continue
        if field.message_type:
            value.update({key: masked_text(text, values) for key, text in value.items()})
        elif _is_command(field):
            value[:] = masked_words(value, distinctive)
        elif field.is_repeated:
            value[:] = [
                masked_text(each, distinctive if is_in_source else values) for each in value
            ]
        else:
            is_prose = not (is_in_source or field.name.endswith(("home", "directory", "file")))
            setattr(record, field.name, _masked(field, value, values if is_prose else distinctive))
    for child in children(record, can_hold_maskable):
        if own_hints := _hints_in(child, hints):
            _mask(child, values, own_hints, is_in_source)


def _masked(field: FieldDescriptor, text: str, values: frozenset[str]) -> str:
    url = _WEBHOOK_PATH.fullmatch(text) if field.full_name == _WEBHOOK_URL else None
    if url and url[2] != "/" and is_secret_value(url[2]):
        text = f"{url[1]}/{MASK}"
    return masked_text(text, values)


@functools.lru_cache(64)
def _hints_for(values: frozenset[str]) -> list[bytes]:
    """List lower-case byte strings, at least one of which occurs in any text with a secret."""
    return [each.encode(errors="replace").lower() for each in (*HINTS, *values)]


def _hints_in(record: Message, hints: list[bytes]) -> list[bytes]:
    """Return the byte strings of `hints` that occur in the record's maskable texts."""
    data = maskable_bytes(record).lower()
    return [each for each in hints if each in data]


def _is_command(field: FieldDescriptor) -> bool:
    return field.is_repeated and field.name.endswith(("args", "command"))


def _is_source(record: Message) -> bool:
    return record.DESCRIPTOR.name.endswith(_SOURCES)


@functools.cache
def _can_hold_source(kind: Any) -> bool:
    return any(each.name.endswith(_SOURCES) for each in types_within(kind))


@functools.lru_cache(64)
def _distinctive(values: frozenset[str]) -> frozenset[str]:
    return frozenset(filter(is_distinctive, values))
