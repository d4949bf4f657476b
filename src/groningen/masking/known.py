"""The secrets that are known in the call, the trial or the pipeline that is being worked on."""

import contextvars
import functools
import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from google.protobuf.message import Message

from groningen.masking import records
from groningen.masking.records import MessageT
from groningen.masking.texts import is_distinctive, masked_text, secrets_in_variables


@dataclass
class _Known:
    values: set[str] = field(default_factory=set)
    # These are searched only when something is to be masked.
    unread: list[Message] = field(default_factory=list)


_known: contextvars.ContextVar[_Known | None] = contextvars.ContextVar("secrets", default=None)
_MAX_UNREAD = 8


def begin(*sources: Message) -> None:
    """Have this task, and those that it starts, know the secrets of these records and no others."""
    _known.set(_Known(unread=list(sources)))


def learn(source: Message | Iterable[str]) -> None:
    """Add the secrets of a record's configuration, or some values, to those that are known."""
    if known := _known.get():
        if not isinstance(source, Message):
            known.values.update(source)
        elif len(known.unread) < _MAX_UNREAD:
            known.unread.append(source)
        else:
            known.values |= records.secrets_of(source)


def values() -> frozenset[str]:
    """Return the known secrets, with those of this process's environment."""
    known = _known.get() or _Known()
    while known.unread:
        known.values |= records.secrets_of(known.unread.pop())
    return _of_environment(tuple(os.environ.items())) | known.values


def text(given: str) -> str:
    """Return the text with a mask for each secret."""
    return masked_text(given, values())


def record(given: MessageT) -> MessageT:
    """Return the record itself if it has no secret, and else a copy with a mask for each."""
    return records.masked(given, values())


@functools.lru_cache(1)
def _of_environment(variables: tuple[tuple[str, str], ...]) -> frozenset[str]:
    return frozenset(filter(is_distinctive, secrets_in_variables(dict(variables))))
