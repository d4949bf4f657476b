"""Rewrites parsers' errors so that they quote nothing from the file, which may hold secrets."""

import re

import yaml
from google.protobuf import text_format
from google.protobuf.message import Message

from groningen.config.files.documents import field_hint, is_near_a_field
from groningen.config.files.text import config_error
from groningen.errors import ConfigError, suggestion

# PyYAML quotes tokens' kinds, like '<scalar>', punctuation, and pieces of the file.
_YAML_QUOTE = re.compile(r""" ?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")
_HARMLESS_QUOTE = re.compile(r""" ?['"](<[a-z ]+>|[][{},:?-]|\\t)['"]""")
# The beginnings of those errors of protobuf's parser that quote only our own field names.
_HARMLESS_TEXT = re.compile(
    r'Expected "."\.|Message type "[\w.]+" should not have multiple "\w+" fields'
    r'|Field "\w+" is specified along with field "\w+"|Expected identifier|Expected string'
    r"|String missing ending quote|Couldn't parse \w+|Value out of range"
    r'|Expected "true" or "false"'
)


def yaml_error(error: yaml.MarkedYAMLError) -> ConfigError:
    text = _YAML_QUOTE.sub(
        lambda quote: quote[0] if _HARMLESS_QUOTE.fullmatch(quote[0]) else "",
        re.sub("codec can't.*", "", error.problem or ""),
    ).removesuffix(", but found")
    mark = error.problem_mark
    if mark is None:
        return config_error("", f"this isn't YAML: {text}")
    return config_error(
        f"line {mark.line + 1}", f"this isn't YAML at column {mark.column + 1}: {text}"
    )


def text_format_error(error: text_format.ParseError, message: Message) -> ConfigError:
    # The error's text begins with the position, and may quote the whole line.
    text = re.sub(r"^\d+:\d+ : ('.*': )?", "", str(error))
    pool = message.DESCRIPTOR.file.pool
    if match := re.match(r'Message type "(groningen[\w.]+)" has no field named "(.+)"', text):
        descriptor = pool.FindMessageTypeByName(match[1])
        name = match[2] if is_near_a_field(match[2], descriptor) else "of that name"
        text = f"there is no field {name}{field_hint(match[2], descriptor)}"
    elif match := re.match(r'Enum type "(groningen[\w.]+)" has no value named (\w+)', text):
        names = list(pool.FindEnumTypeByName(match[1]).values_by_name)
        hint = suggestion(match[2].upper(), names) or f"; there are {', '.join(names)}"
        text = f"there is no such value{hint}"
    else:
        harmless = _HARMLESS_TEXT.match(text)
        text = f"this isn't the protobuf text that is needed at column {error.GetColumn()}"
        text += f": {harmless[0]}" if harmless else ""
    return config_error(f"line {error.GetLine()}" if error.GetLine() else "", text)
