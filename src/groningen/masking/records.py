"""Masks the secrets in the text fields of any protobuf message."""

import functools
import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, TypeVar

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from groningen.masking import texts
from groningen.masking.patterns import HINTS, MASK, is_secret_value
from groningen.messages import children, held_type, is_text, types_within

MessageT = TypeVar("MessageT", bound=Message)

_SOURCES = ("Config", "Release")
_WEBHOOK_URL = "groningen.v1.WebhookConfig.url"
# Knowing a webhook's path is often all that it takes to post there.
_WEBHOOK_PATH = re.compile(r"(?s)(\w+://[^/?#]*)/?(.+)")
_LOAD_HEADERS = "groningen.v1.LoadConfig.headers"
_LOAD_BODY = "groningen.v1.LoadConfig.body"
# Any other header of a request may be an application's own way to log in.
_HARMLESS_HEADER = re.compile(r"(?i)(?:accept[\w-]*|content-[\w-]+|host|user-agent):.*")
_REFERRING_HEADER = re.compile(r"[\w-]+: *(?:Bearer |Basic )?\{env:\w+\}")
# The fields that are never masked. Callers look things up by them, or deploy them. They are names
# or are made of checked flags, and a password that happens to equal one mustn't change it.
_VERBATIM = re.compile(
    r"(\w+_)?(ids?|name|group|user|clusters?|scope|executor|metric|unit|cursor|page_token|digest"
    r"|flag|(?<!jvm_)flags|patch|methods?|classes|filter|version|main|workload|context)"
    r"|argument_file|environment_value|option_variables|options_prefix|held_subjects"
    r"|image|java|value|type|field|word|code"
)
# It has a copy of each message type, with only the fields that lead to a maskable text.
_REDUCED_POOL = DescriptorPool()


def masked(record: MessageT, values: frozenset[str] = frozenset()) -> MessageT:
    """Return the record, or a copy with `values` and its configuration's secrets masked."""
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
            yield from texts.secrets_in_words(value)
        elif is_maskable(field):
            for text in value if field.is_repeated else [value]:
                yield from texts.secrets_in_text(text)
        if field.full_name == _LOAD_HEADERS:
            headers = (each.partition(":") for each in value)
            yield from texts.secrets_in_variables({name: text.strip() for name, _, text in headers})
        if field.full_name == _WEBHOOK_URL and (url := _WEBHOOK_PATH.fullmatch(value)):
            parts = [url[2], *re.split("[/?&=]", url[2])]
            # A path of mere words, like the service's name, turns up elsewhere too.
            yield from texts.spellings(
                e for e in parts if texts.is_distinctive(e) and re.search(r"\d", e)
            )
    for child in children(source, _can_hold_maskable):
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
            value.update({key: texts.masked_text(text, values) for key, text in value.items()})
        elif _is_command(field):
            value[:] = texts.masked_words(value, distinctive)
        elif field.full_name == _LOAD_HEADERS:
            value[:] = [_masked_header(each, distinctive) for each in value]
        elif field.is_repeated:
            secrets = distinctive if is_in_source else values
            value[:] = [texts.masked_text(each, secrets) for each in value]
        else:
            is_prose = not (is_in_source or field.name.endswith(("home", "directory", "file")))
            setattr(record, field.name, _masked(field, value, values if is_prose else distinctive))
    for child in children(record, _can_hold_maskable):
        if own_hints := _hints_in(child, hints):
            _mask(child, values, own_hints, is_in_source)


def _masked_header(header: str, values: frozenset[str]) -> str:
    if _REFERRING_HEADER.fullmatch(header):
        return header
    if _HARMLESS_HEADER.fullmatch(header):
        return texts.masked_text(header, values)
    name, colon, _ = header.partition(":")
    return f"{name}: {MASK}" if colon else MASK


def _masked(field: FieldDescriptor, text: str, values: frozenset[str]) -> str:
    if field.full_name == _LOAD_BODY and is_secret_value(text):
        return MASK
    url = _WEBHOOK_PATH.fullmatch(text) if field.full_name == _WEBHOOK_URL else None
    if url and url[2] != "/" and is_secret_value(url[2]):
        text = f"{url[1]}/{MASK}"
    return texts.masked_text(text, values)


@functools.lru_cache(64)
def _hints_for(values: frozenset[str]) -> list[bytes]:
    """Return lower-case byte strings to search for. A text with none of them has no secret."""
    return [each.encode(errors="replace").lower() for each in (*HINTS, *values)]


def _hints_in(record: Message, hints: list[bytes]) -> list[bytes]:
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
    return frozenset(filter(texts.is_distinctive, values))


@functools.cache
def is_maskable(field: Any) -> bool:
    return is_text(field) and not _VERBATIM.fullmatch(field.name)


@functools.cache
def _can_hold_maskable(kind: Any) -> bool:
    return any(is_maskable(field) for each in types_within(kind) for field in each.fields)


def maskable_bytes(record: Message) -> bytes:
    """Return bytes that contain each maskable text of the record, and little else.

    Protobuf's parser drops the other fields, which is far quicker than visiting them in Python.
    """
    reduced = _reduced_class(record.DESCRIPTOR).FromString(record.SerializeToString())
    reduced.DiscardUnknownFields()
    return reduced.SerializeToString()


@functools.cache
def _reduced_class(kind: Any) -> type[Message]:
    _add_reduced_file(kind.file)
    return GetMessageClass(_REDUCED_POOL.FindMessageTypeByName(kind.full_name))


@functools.cache
def _add_reduced_file(file: Any) -> None:
    for dependency in file.dependencies:
        _add_reduced_file(dependency)
    schema = FileDescriptorProto.FromString(file.serialized_pb)
    for message in schema.message_type:
        fields = file.message_types_by_name[message.name].fields_by_name
        kept = [each for each in message.field if _leads_to_maskable(fields[each.name])]
        del message.field[:], message.oneof_decl[:]
        for each in kept:
            each.ClearField("oneof_index")
            each.ClearField("proto3_optional")
        message.field.extend(kept)
    _REDUCED_POOL.Add(schema)


def _leads_to_maskable(field: Any) -> bool:
    return _can_hold_maskable(kind) if (kind := held_type(field)) else is_maskable(field)
