"""Parses a file of requests, in the `.http` format of IntelliJ and VS Code's REST Client."""

import re
from dataclasses import dataclass, field

from groningen.config.syntax.headers import parse_header

_METHODS = "GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS"
_REQUEST_LINE = re.compile(
    r"(?:(?P<method>[A-Z]+)[ \t]+)?(?P<target>(?:/|https?://|\{\{)\S*)(?:[ \t]+HTTP/[\d.]+)?"
)
# What can't be meant as a line of a body.
_PLAIN_REQUEST_LINE = re.compile(rf"(?:{_METHODS})[ \t]+(?:/|https?://)")
# Any other host may be another service than the one under load.
_OWN_ORIGIN = re.compile(r"https?://(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?(?=/)")
_VARIABLE = re.compile(r"\{\{\s*[$\w.-]+\s*\}\}")
_DEFINITION = re.compile(r"@[\w.-]+\s*=")
_FILE_OR_SCRIPT = re.compile(r"(?:<@?|>>?!?) ")


@dataclass
class Entry:
    line_number: int
    method: str
    path: str
    headers: list[tuple[str, str]] = field(default_factory=list)
    # None until the blank line that ends the headers.
    body_lines: list[str] | None = None

    @property
    def body(self) -> str:
        text = "\n".join(self.body_lines or []).rstrip()
        types = (value for name, value in self.headers if name.lower() == "content-type")
        content_type = next(types, "").lower()
        if content_type.startswith("application/x-www-form-urlencoded"):
            return re.sub(r"\s*\n\s*", "", text)
        return text.replace("\n", "\r\n") if content_type.startswith("multipart/") else text


def parse_http_file(text: str) -> list[Entry]:
    """Return the file's requests. Raises ValueError, which names a line but never quotes it."""
    entries: list[Entry] = []
    entry = None
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        try:
            entry = None if line.startswith("###") else _take(entry, line, number)
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
        if entry and entry.line_number == number:
            entries.append(entry)
    return entries


def _take(entry: Entry | None, line: str, number: int) -> Entry | None:
    """Add a line to the request that is being read, and return that, or the one that it begins."""
    word = line.strip()
    is_comment = word.startswith(("#", "//"))
    has_variable = _VARIABLE.search(line) or (entry is None and _DEFINITION.match(word))
    if not is_comment and (has_variable or _FILE_OR_SCRIPT.match(line)):
        raise ValueError("{{variables}}, included files and scripts aren't supported")
    if entry and entry.body_lines:
        if _PLAIN_REQUEST_LINE.match(word):
            raise ValueError("a request that follows a body needs a line of ### before it")
        entry.body_lines.append(line)
    elif request := None if is_comment else _REQUEST_LINE.fullmatch(word):
        target = request["target"]
        path = target[origin.end() :] if (origin := _OWN_ORIGIN.match(target)) else target
        if not path.startswith("/"):
            raise ValueError("every request goes to the host of the load's URL; write only a path")
        return Entry(number, request["method"] or "GET", path)
    elif entry and entry.body_lines is None and not entry.headers and word.startswith(("?", "&")):
        entry.path += word.partition(" HTTP/")[0]
    elif entry and not word:
        entry.body_lines = []
    elif word and not is_comment:
        if entry is None or _PLAIN_REQUEST_LINE.match(word.upper()):
            raise ValueError("a request begins like GET /path, with any space in the path as %20")
        if entry.body_lines is None:
            entry.headers.append(parse_header(word))
        else:
            entry.body_lines.append(line)
    return entry
