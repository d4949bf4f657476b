"""Builds reasons: explanations that are stored as a code with named values, without English.

A protobuf field `coded_X` of type Reason stands beside the string field `X`. Services set only
`coded_X`. `groningen.formatting.reasons` fills `X` when a message leaves by the Control API, an
export or a webhook. A service that needs the English, for a log line, calls `text_of` there.

To add a reason:

1. Call `make_reason("HEAP_TOO_SMALL", heap=size)` where it arises, with the code as a literal and
   each value as a keyword. A test compares these calls with the templates.
2. Add `"HEAP_TOO_SMALL": "The heap of {heap} is too small."` to `TEMPLATES` in the area's module
   in `formatting/templates`. A template is a `str.format` string, or a function of the values.

Each text value is masked by itself. So pass a command, or a name with its value, as one string.
"""

from collections.abc import Sequence
from numbers import Integral
from typing import TypeAlias

from google.protobuf.message import Message

from groningen.v1.reason_pb2 import Reason, ReasonList, ReasonValue

CODED_PREFIX = "coded_"

Value: TypeAlias = "str | float | Reason | Sequence[Value] | None"


def make_reason(code: str, /, **values: Value) -> Reason:
    """Return a Reason: a message code, with the values that its English template fills in."""
    return Reason(code=code, values={name: _packed(each) for name, each in values.items()})


def verbatim(text: str) -> Reason:
    """Return a reason that shows a text as it is, such as the message of an exception."""
    return make_reason("TEXT", text=text)


def sentences(*parts: Reason | None) -> Reason:
    """Return one Reason whose text joins those of the given reasons, skipping each None."""
    given = [each for each in parts if each]
    return given[0] if len(given) == 1 else make_reason("SENTENCES", parts=given)


def reason_in(message: Message, field: str) -> Reason | None:
    """Return the reason for a string field, or None if there is neither a code nor a text.

    A text that was stored without a code is returned as a verbatim reason.
    """
    coded: Reason = getattr(message, CODED_PREFIX + field)
    if coded.code:
        return coded
    return verbatim(text) if (text := getattr(message, field)) else None


def set_reason(message: Message, field: str, reason: Reason | None) -> None:
    """Replace the reason for a string field, and drop its old text. None clears both."""
    message.ClearField(field)
    if reason:
        getattr(message, CODED_PREFIX + field).CopyFrom(reason)
    else:
        message.ClearField(CODED_PREFIX + field)


def _packed(value: Value) -> ReasonValue:
    match value:
        case None:
            return ReasonValue()
        case str():
            return ReasonValue(text=value)
        case bool():
            return ReasonValue(boolean=value)
        case Reason():
            return ReasonValue(reason=value)
        case Sequence():
            return ReasonValue(list=ReasonList(items=map(_packed, value)))
    is_whole = isinstance(value, Integral)
    return ReasonValue(integer=int(value)) if is_whole else ReasonValue(number=value)
