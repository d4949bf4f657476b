"""Handles {env:NAME}, by which a configuration refers to an executor's environment variable."""

import re
import shlex
from collections.abc import Mapping, Sequence
from copy import deepcopy

from google.protobuf.message import Message

from groningen.errors import InputError
from groningen.masking.records import MessageT
from groningen.messages import texts_of

# ${env:NAME} is Log4j's own syntax, and is left as it is.
REFERENCE = re.compile(r"(?<!\$)\{env:([A-Za-z_]\w*)\}", re.ASCII)


def referred_to(config: Message) -> set[str]:
    """Return the names of the environment variables that a configuration refers to."""
    if b"{env:" not in config.SerializeToString():
        return set()
    return {name for text in texts_of(config) for name in REFERENCE.findall(text.value)}


def with_variables(config: MessageT, environment: Mapping[str, str]) -> MessageT:
    """Return the configuration with each {env:NAME} filled in. Raises InputError if unset."""
    names = referred_to(config)
    if missing := sorted(names - environment.keys()):
        raise InputError(
            f"{{env:{missing[0]}}} can't be filled in: the executor has no such variable for its "
            "commands. Set it where `tune` or `serve executor` starts."
        )
    if not names:
        return config
    result = deepcopy(config)
    for text in texts_of(result):
        text.replace(REFERENCE.sub(lambda match: environment[match[1]], text.value))
    return result


def for_shell(command: Sequence[str]) -> str:
    """Quote a command for a shell, writing each {env:NAME} as "$NAME"."""
    return " ".join(map(_shell_word, command))


def _shell_word(word: str) -> str:
    parts = REFERENCE.split(word)
    quoted = (f'"${e}"' if at % 2 else shlex.quote(e) for at, e in enumerate(parts) if e)
    return "".join(quoted) or "''"
