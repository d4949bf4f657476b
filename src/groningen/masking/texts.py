"""Finds and masks the secrets in a text, a command, an environment or a file."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from urllib.parse import quote, quote_plus, unquote

from groningen.masking.patterns import (
    MASK,
    Span,
    is_secret,
    is_secret_name,
    is_secret_value,
    spans_in,
    spans_in_words,
)

_TOO_COMMON = re.compile(r".?|\d{1,3}")
_MIN_DISTINCTIVE_LENGTH = 8
_SCHEME = re.compile(r"(?:Bearer|Basic|Token) +", re.I)
_PLAIN_WORD = re.compile(r"[a-z]+|[A-Z][a-z]+")
_FILE_OF_A_SECRET = re.compile(r"([\w.-]+?)[._-]?(?:file|path)", re.IGNORECASE)
# A line of properties, YAML or a shell, and any lines after it that YAML takes for its value.
_SETTING = re.compile(
    r"^(?P<indent>[ \t]*+)(?:export )?(?P<name>[\w.-]++)(?:[ \t]*[=:][ \t]*|[ \t]+)(?P<value>.*)"
    r"(?=(?P<block>(?:\n(?P=indent)(?:[ \t]|- ).*){0,100}))",
    re.MULTILINE,
)
_ESCAPE = re.compile(r"\\(.)")


def is_distinctive(value: str) -> bool:
    """Return whether a value is long and unusual enough not to occur in a text by chance."""
    is_word = len(value) < 2 * _MIN_DISTINCTIVE_LENGTH and _PLAIN_WORD.fullmatch(value)
    return len(value) >= _MIN_DISTINCTIVE_LENGTH and not is_word


def masked_text(text: str, values: Collection[str] = ()) -> str:
    """Return the text with a mask for each secret. Masking that again changes nothing."""
    while (masked := _replaced(text, [*_spans_of(values, text), *spans_in(text)])) != text:
        text = masked
    return text


def masked_words(words: Sequence[str], values: Collection[str] = ()) -> list[str]:
    found = zip(words, spans_in_words(words), strict=True)
    return [masked_text(_replaced(word, spans), values) for word, spans in found]


def secrets_in_text(text: str) -> set[str]:
    """Return the secret values in a text, in each spelling that a program might print."""
    return spellings(text[start:end] for start, end in spans_in(text))


def secrets_in_words(words: Sequence[str]) -> set[str]:
    found = zip(words, spans_in_words(words), strict=True)
    return spellings(word[start:end] for word, spans in found for start, end in spans)


def secrets_in_variables(variables: Mapping[str, str]) -> set[str]:
    # The shell's own name for the working directory would pass for a password's.
    named = (value for name, value in variables.items() if name != "PWD" and is_secret(name, value))
    return spellings(named).union(*map(secrets_in_text, variables.values()))


def spellings(values: Iterable[str]) -> set[str]:
    """Return each value as it is, URL-encoded, JSON-escaped, line by line and without "Bearer"."""
    found = set()
    for value in filter(is_secret_value, values):
        plain, data = unquote(value), unquote(value).encode(errors="replace")
        found |= {value, plain, quote(data, safe=""), quote_plus(data), json.dumps(value)[1:-1]}
        found |= {_SCHEME.sub("", value), *filter(is_distinctive, value.splitlines())}
    return {each for each in found if each.strip("*") and not _TOO_COMMON.fullmatch(each.strip())}


def _spans_of(values: Iterable[str], text: str) -> Iterator[Span]:
    for value in (each for each in values if each in text):
        pattern = re.escape(value)
        if not is_distinctive(value):
            pattern = rf"(?<![^\W_])(?<!\d\.){pattern}(?![^\W_]|\.\d)"
        yield from (match.span() for match in re.finditer(pattern, text))


def _replaced(text: str, spans: Iterable[Span]) -> str:
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not parts:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def secrets_in_file(text: str, option: str = "") -> set[str]:
    """Return the secrets in a file's text. All of it is one if `option` is like `--key-file`."""
    if (about := _FILE_OF_A_SECRET.fullmatch(option)) and is_secret_name(about[1]):
        return spellings([text.strip()])
    found = secrets_in_text(text) | secrets_in_words(text.split()) | spellings(_settings(text))
    return found | spellings(_ESCAPE.sub(r"\1", each) for each in found)


def _settings(text: str) -> Iterator[str]:
    for setting in _SETTING.finditer(text):
        name, value = setting["name"], setting["value"].strip()
        is_block = value.strip("|>+-") == ""
        lines = setting["block"].splitlines() if is_block else [value]
        for line in lines:
            item = line.strip().removeprefix("- ").strip("\"'")
            if is_secret(name, item) and not (item.startswith("$") or (is_block and ": " in item)):
                yield item
