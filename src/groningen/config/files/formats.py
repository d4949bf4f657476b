"""A message in a file: protobuf text, protobuf binary, JSON or YAML."""

import json
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, Literal, cast

import yaml
from google.protobuf import text_format, unknown_fields
from google.protobuf.message import DecodeError, Message

from groningen.config.files.documents import (
    Blank,
    check_value_count,
    field_hint,
    read_document,
    to_document,
)
from groningen.errors import ConfigError, InputError, Violation, suggestion

Format = Literal["text", "binary", "json", "yaml"]

MAX_FILE_BYTES = 1024 * 1024
_NULLS = ("~", "null", "Null", "NULL")
_BY_SUFFIX: dict[str, Format] = {
    **dict.fromkeys((".bin", ".binpb", ".pb"), "binary"),
    **dict.fromkeys((".yaml", ".yml"), "yaml"),
    ".json": "json",
}


def format_of(path: Path) -> Format:
    return _BY_SUFFIX.get(path.suffix.lower(), "text")


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than 1 MB")
    return data


def decode(data: bytes, form: Format, message: Message, *, may_repeat: bool = False) -> None:
    """Raises ConfigError. With `may_repeat`, the last of a text's repeated fields wins."""
    try:
        if form == "binary":
            message.ParseFromString(data)
            refuse_unknown_fields(message)
        elif form == "text":
            (text_format.Merge if may_repeat else text_format.Parse)(_text(data), message)
        elif form == "json":
            read_document(json.loads(_text(data), object_pairs_hook=_without_repeats), message)
        else:
            read_document(yaml.load(_text(data), _Loader) or {}, message)
    except DecodeError:
        raise _mistake("", "it is damaged, or not a binary protobuf message") from None
    except text_format.ParseError as error:
        raise _text_mistake(error, message) from None
    except json.JSONDecodeError as error:
        raise _mistake(f"line {error.lineno}", f"this isn't JSON: {error.msg}") from None
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise _mistake(line, f"this isn't YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise _mistake("", f"it can't be read as {form}: {error}") from None


def encode(message: Message, form: Format) -> bytes:
    if form == "binary":
        return message.SerializeToString(deterministic=True)
    if form == "text":
        return text_format.MessageToString(message, as_utf8=True).encode()
    document = to_document(message, only_set=True)
    if form == "json":
        return (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode()
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True).encode()


def refuse_unknown_fields(message: Message, path: str = "") -> None:
    """A field of a later release would otherwise be ignored without a word."""
    if unknown := unknown_fields.UnknownFieldSet(message):
        number = unknown[0].field_number
        raise _mistake(path, f"there is no field number {number}, or no such value")
    for field, value in message.ListFields():
        at = f"{path}.{field.name}" if path else field.name
        if field.message_type and field.is_repeated:
            for index, item in enumerate(value):
                refuse_unknown_fields(item, f"{at}[{index}]")
        elif field.message_type:
            refuse_unknown_fields(value, at)


def _text(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise _mistake(f"line {line}", "it isn't UTF-8 text; a binary file ends in .bin") from None


def _mistake(where: str, description: str) -> ConfigError:
    return ConfigError([Violation(where, description)])


def _text_mistake(error: text_format.ParseError, message: Message) -> ConfigError:
    # Its text begins with the position, and may quote the whole line.
    words = re.sub(r"^\d+:\d+ : ('.*': )?", "", str(error))
    pool = message.DESCRIPTOR.file.pool
    if match := re.match(r'Message type "(.+)" has no field named "(.+)"', words):
        hint = field_hint(match[2], pool.FindMessageTypeByName(match[1]))
        words = f"there is no field {match[2]}{hint}"
    elif match := re.match(r'Enum type "(.+)" has no value named (\w+)', words):
        names = list(pool.FindEnumTypeByName(match[1]).values_by_name)
        hint = suggestion(match[2].upper(), names) or f"; there are {', '.join(names)}"
        words = f"there is no {match[2]}{hint}"
    else:
        words = f"this isn't the protobuf text that is needed: {words}"
    return _mistake(f"line {error.GetLine()}" if error.GetLine() else "", words[:500])


def _without_repeats(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    document = {}
    for name, value in pairs:
        if name in document:
            raise _mistake(str(name), "it is given twice")
        document[name] = value
    return document


def _is_plain(node: yaml.Node, texts: Collection[str]) -> bool:
    """Tell whether the node is one of the texts, with no quotes around it."""
    return isinstance(node, yaml.ScalarNode) and node.style is None and node.value in texts


class _Loader(yaml.BaseLoader):
    """Leaves every scalar as text, since the field knows its type better than YAML can guess."""

    def __init__(self, stream: str) -> None:
        super().__init__(stream)
        self._value_count = self._length = 0
        # The values and characters that each node stands for.
        self._sizes: dict[yaml.Node, tuple[int, int]] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        """Counts an alias in full, since aliases can make a small file stand for a vast one."""
        count_before, length_before = self._value_count, self._length
        node: Any = super().compose_node(parent, index)
        own_length = len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        count, length = self._sizes.get(node, (1, own_length))
        self._value_count += count
        self._length += length
        self._sizes[node] = (self._value_count - count_before, self._length - length_before)
        check_value_count(self._value_count)
        if self._length > MAX_FILE_BYTES:
            raise _mistake("", "its aliases make it larger than 1 MB")
        return cast(yaml.Node, node)

    def construct_scalar(self, node: Any) -> Any:
        return Blank() if _is_plain(node, [""]) else super().construct_scalar(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = (key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        _without_repeats((name, None) for name in names)
        mapping: dict[Any, Any] = super().construct_mapping(node, deep)
        mapping |= {key.value: None for key, value in node.value if _is_plain(value, _NULLS)}
        merged = mapping.pop("<<", [])
        for each in merged if isinstance(merged, list) else [merged]:
            if not isinstance(each, dict):
                raise _mistake(f"line {node.start_mark.line + 1}", "<< takes fields and values")
            mapping = each | mapping
        return mapping
