"""Decodes a file's text, and removes what pasting from an editor, a web page or a chat adds."""

import re
import unicodedata
from collections.abc import Iterator

import yaml

from groningen.errors import ConfigError, Violation

# No-break and other typographic spaces.
_ODD_SPACES = "\u00a0\u2000-\u200a\u202f\u205f\u3000"
_INVISIBLE = "\u00ad\u200b\u200e\u200f\u2060\ufeff"
# These look like a plain space or like nothing, so a value may hold them only as escapes.
LOOKALIKE = re.compile(f"[{_ODD_SPACES}{_INVISIBLE}]")
_ODD_SPACE = re.compile(f"[{_ODD_SPACES}]")
CURLY_QUOTE = re.compile("[\u2018\u2019\u201c\u201d\u201e]")
_FENCE = re.compile(r"(`{3,}|~{3,})[ \w+-]*\s*")
# In JSON or protobuf text: a comment, a string, or any other word.
_WORD = re.compile(r"""#.*|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|[^\s"'#:,\[{]+""")


def config_error(where: str, description: str) -> ConfigError:
    return ConfigError([Violation(where, description)])


def clean_text(data: bytes, form: str) -> str:
    """Decode the data, removing Markdown fences and typographic spaces but keeping line numbers.

    Raises ConfigError if a value has a look-alike character, whose meaning is ambiguous.
    """
    written = _without_fence(decoded(data))
    if written.isascii():
        return written
    text = _ODD_SPACE.sub(" ", written)
    for start, end, is_quoted in _yaml_values(text) if form == "yaml" else _values(text):
        found = LOOKALIKE.search(written, start, end)
        if found := found or (None if is_quoted else CURLY_QUOTE.match(written, start)):
            raise _lookalike(found)
    return text


def decoded(data: bytes) -> str:
    try:
        return re.sub("\r\n?", "\n", data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise config_error(
            f"line {line}",
            "it isn't UTF-8 text; save it as UTF-8, or end a binary file's name in .bin",
        ) from None


def _without_fence(text: str) -> str:
    lines = text.split("\n")
    filled = [index for index, line in enumerate(lines) if line.strip()]
    if len(filled) > 1 and all(_FENCE.fullmatch(lines[filled[end]].strip()) for end in (0, -1)):
        lines[filled[0]] = lines[filled[-1]] = ""
    for number, line in enumerate(lines, 1):
        if _FENCE.fullmatch(line):
            raise config_error(
                f"line {number}",
                "this Markdown fence isn't around the whole text; keep only what is inside it",
            )
    return "\n".join(lines)


def _yaml_values(text: str) -> Iterator[tuple[int, int, bool]]:
    """Yield the span of each name and value, and whether it is quoted, up to the first error."""
    try:
        for token in yaml.scan(text, yaml.BaseLoader):
            if isinstance(token, yaml.ScalarToken):
                yield token.start_mark.index, token.end_mark.index, not token.plain
    except yaml.YAMLError:
        # Report an invisible character as the likely cause. The parser reports any other.
        if found := re.search(f"[{_INVISIBLE}]", text):
            raise _lookalike(found) from None


def _values(text: str) -> Iterator[tuple[int, int, bool]]:
    """Yield the span of each word of JSON or protobuf text, and whether it is quoted."""
    for match in _WORD.finditer(text):
        if not match[0].startswith("#"):
            yield match.start(), match.end(), match[0].startswith(("'", '"'))


def _lookalike(found: re.Match[str]) -> ConfigError:
    line = found.string.count("\n", 0, found.start()) + 1
    column = found.start() - found.string.rfind("\n", 0, found.start())
    fix = "delete it" if re.match(f"[{_INVISIBLE}]", found[0]) else "type a plain one"
    return config_error(
        f"line {line}",
        f"column {column} has a {unicodedata.name(found[0]).lower()}, as text from a web page "
        f"often does; {fix}, or if it is meant, write \\u{ord(found[0]):04x} within double quotes",
    )
