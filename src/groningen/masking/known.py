"""Keeps the secret values that are known to the current call, trial or pipeline."""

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
    # Records whose secrets haven't been extracted yet. That waits until something is masked.
    unread: list[Message] = field(default_factory=list)


_known: contextvars.ContextVar[_Known | None] = contextvars.ContextVar("secrets", default=None)
_MAX_UNREAD = 8


def begin(*sources: Message) -> None:
    """Reset the known secrets of this asyncio task and its children to those in `sources`."""
    _known.set(_Known(unread=list(sources)))


def learn(source: Message | Iterable[str]) -> None:
    """Add to the known secrets the given values, or the secrets in a record's configuration."""
    if known := _known.get():
        if not isinstance(source, Message):
            known.values.update(source)
        elif len(known.unread) < _MAX_UNREAD:
            known.unread.append(source)
        else:
            known.values |= records.secrets_of(source)


def values() -> frozenset[str]:
    """Return the known secrets, including those in this process's environment."""
    known = _known.get() or _Known()
    while known.unread:
        known.values |= records.secrets_of(known.unread.pop())
    return _of_environment(tuple(os.environ.items())) | known.values


def text(given: str) -> str:
    """Return the text with each known or recognisable secret masked."""
    return masked_text(given, values())


def record(given: MessageT) -> MessageT:
    """Return a copy of the record with its secrets masked, or the record itself if it has none."""
    return records.masked(given, values())


@functools.lru_cache(1)
def _of_environment(variables: tuple[tuple[str, str], ...]) -> frozenset[str]:
    return frozenset(filter(is_distinctive, secrets_in_variables(dict(variables))))
