"""Parses an HTTP header that is written as `Name: value`."""

import re

_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):([^\x00-\x08\x0a-\x1f\x7f]*)", re.ASCII)


def parse_header(text: str) -> tuple[str, str]:
    """Return the name and the value. Raises ValueError, which doesn't quote the text."""
    match = _HEADER.fullmatch(text)
    if match is None:
        raise ValueError("a header is one line, like Name: value")
    if match[1].lower() in ("content-length", "transfer-encoding"):
        raise ValueError(f"leave out {match[1]}, since the body's length is sent by itself")
    return match[1], match[2].strip()
