"""Finds the secrets in a script, an argument file, or a file of settings."""

import re
from collections.abc import Iterator

from groningen.masking.names import is_secret, is_secret_name
from groningen.masking.texts import secrets_in_text, secrets_in_words, spellings

_FILE_OF_A_SECRET = re.compile(r"([\w.-]+?)[._-]?(?:file|path)", re.IGNORECASE)
# A line of properties, YAML or a shell, and any lines after it that YAML takes for its value.
_SETTING = re.compile(
    r"^(?P<indent>[ \t]*+)(?:export )?(?P<name>[\w.-]++)(?:[ \t]*[=:][ \t]*|[ \t]+)(?P<value>.*)"
    r"(?=(?P<block>(?:\n(?P=indent)(?:[ \t]|- ).*){0,100}))",
    re.MULTILINE,
)
_ESCAPE = re.compile(r"\\(.)")


def secrets_in_file(text: str, option: str = "") -> set[str]:
    """Return the secret values in a file's text.

    `option` is the command-line option that named the file. If it is one like `--key-file`, the
    whole text is the secret.
    """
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
