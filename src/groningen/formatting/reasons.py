"""Turns `Reason` messages (a code and values) into English. `groningen.reasons` has the details."""

import functools
import importlib
import pkgutil
from typing import Any, TypeVar

from google.protobuf.message import Message

from groningen.formatting import templates
from groningen.messages import types_within
from groningen.reasons import CODED_PREFIX
from groningen.v1.reason_pb2 import Reason, ReasonValue

MessageT = TypeVar("MessageT", bound=Message)

# The texts within these types of message are cut to this many characters.
_MAX_LENGTHS = {"TrialSummary": 200, "Firing": 2000, "Alarm": 2000}


def render(reason: Reason) -> str:
    """Return a reason in English, or its raw code and values if no template fits them."""
    values = {name: _unpacked(each) for name, each in reason.values.items()}
    try:
        template = all_templates()[reason.code]
        return template.format(**values) if isinstance(template, str) else template(**values)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
        listed = ", ".join(f"{name}: {value}" for name, value in sorted(values.items()))
        return f"{reason.code} ({listed})" if listed else reason.code


def text_of(message: Message, field: str) -> str:
    """Return a message's string field or, if it is empty, its `coded_` twin rendered in English."""
    return getattr(message, field) or render(getattr(message, CODED_PREFIX + field))


def fill_texts(message: MessageT, max_length: int | None = None) -> MessageT:
    """Fill each empty string field from its `coded_` twin, at any depth, and return `message`."""
    max_length = _MAX_LENGTHS.get(message.DESCRIPTOR.name, max_length)
    for name, is_repeated, text_field in _fields_to_visit(message.DESCRIPTOR):
        if not (is_repeated or message.HasField(name)):
            continue
        value = getattr(message, name)
        if not text_field:
            for child in value if is_repeated else [value]:
                fill_texts(child, max_length)
        elif is_repeated:
            getattr(message, text_field)[:] = getattr(message, text_field) or map(render, value)
        else:
            setattr(message, text_field, text_of(message, text_field)[:max_length])
    return message


@functools.cache
def all_templates() -> dict[str, templates.Template]:
    found = pkgutil.iter_modules(templates.__path__, f"{templates.__name__}.")
    modules = [importlib.import_module(each.name) for each in found]
    return {code: template for each in modules for code, template in each.TEMPLATES.items()}


def _unpacked(value: ReasonValue) -> Any:
    match kind := value.WhichOneof("kind"):
        case "reason":
            return render(value.reason)
        case "list":
            return [_unpacked(each) for each in value.list.items]
    return getattr(value, kind) if kind else ""


@functools.cache
def _fields_to_visit(message_type: Any) -> list[tuple[str, bool, str]]:
    """List the fields that can hold a reason, so that no time is spent on any other.

    Each entry has the field's name, whether it is repeated, and the string field that it fills.
    The last is empty for a field that only contains messages with reasons.
    """
    found = []
    for field in message_type.fields:
        if field.name.startswith(CODED_PREFIX):
            found.append((field.name, field.is_repeated, field.name.removeprefix(CODED_PREFIX)))
        elif field.message_type and _can_hold_reason(field.message_type):
            found.append((field.name, field.is_repeated, ""))
    return found


def _can_hold_reason(message_type: Any) -> bool:
    fields = (field for each in types_within(message_type) for field in each.fields)
    return any(each.name.startswith(CODED_PREFIX) for each in fields)
