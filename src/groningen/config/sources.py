"""Finds and reads a configuration's source, which the first word of its locator selects.

Another package adds a source with an entry point in the group `groningen.config_sources`. The entry
point's name is that word, and it is called with the rest of the locator to give a `Source`.
"""

import importlib.metadata
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from groningen.config.files.formats import Format, format_of, read_file
from groningen.errors import InputError, suggestion

_ENTRY_POINTS = "groningen.config_sources"
_PROTO_FORMATS: dict[str, Format] = {"txtfile": "text", "binfile": "binary"}


@dataclass(frozen=True)
class Content:
    data: bytes
    format: Format
    # What a command's relative working directory starts from.
    folder: Path | None = None


class Source(Protocol):
    @property
    def name(self) -> str:
        """Return a name for messages, which is always the same for the same configuration."""

    @property
    def refresh_seconds(self) -> int:
        """Return how often to read the source again, or 0 for never."""

    def read(self) -> Content:
        """Read the configuration. This may block. Raises InputError."""


class FileSource:
    def __init__(self, rest: str, form: Format | None = None) -> None:
        """Parse `rest`, which is [refresh=N:]PATH. The path may have colons."""
        self.refresh_seconds = 0
        while match := re.match(r"refresh=([^:]*)(?::|$)", rest):
            if not re.fullmatch(r"[0-9]{1,7}", match[1]):
                raise InputError(f"refresh takes a whole number of seconds, not {match[1]!r}")
            self.refresh_seconds, rest = int(match[1]), rest[match.end() :]
        if not rest:
            raise InputError("the locator has no path")
        self._path = Path(rest).absolute()
        self._format = form or format_of(self._path)
        self.name = str(self._path)

    def read(self) -> Content:
        return Content(read_file(self._path), self._format, self._path.parent)


def _proto_source(rest: str) -> Source:
    word, _, rest = rest.partition(":")
    if word not in _PROTO_FORMATS:
        raise InputError(f"a proto locator's format is txtfile or binfile, not {word!r}")
    return FileSource(rest, _PROTO_FORMATS[word])


_BUILT_IN: dict[str, Callable[[str], Source]] = {"file": FileSource, "proto": _proto_source}


def source_of(locator: str) -> Source:
    scheme, colon, rest = locator.partition(":")
    if colon and scheme in _BUILT_IN:
        return _BUILT_IN[scheme](rest)
    if not (colon and re.fullmatch(r"[a-z][a-z0-9+-]*", scheme)) or Path(locator).exists():
        return FileSource(locator)
    plug_ins = importlib.metadata.entry_points(group=_ENTRY_POINTS)
    if scheme not in plug_ins.names:
        known = [*_BUILT_IN, *plug_ins.names]
        hint = suggestion(scheme, known) or f"; the sources are {', '.join(known)}"
        raise InputError(f"there is no file {locator!r} and no source {scheme!r}{hint}")
    source: Source = plug_ins[scheme].load()(rest)
    return source
