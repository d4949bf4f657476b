"""Says which fields of a message may be masked, and extracts their texts quickly."""

import functools
import re
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from groningen.messages import held_type, is_text, types_within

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


@functools.cache
def is_maskable(field: Any) -> bool:
    """Tell whether a field holds texts in which secrets are masked."""
    return is_text(field) and not _VERBATIM.fullmatch(field.name)


@functools.cache
def can_hold_maskable(kind: Any) -> bool:
    """Tell whether a message type has a maskable field at any depth."""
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
    return can_hold_maskable(kind) if (kind := held_type(field)) else is_maskable(field)
