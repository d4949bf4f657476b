"""Whole numbers with the suffixes that a JVM accepts."""

import re

KIB, MIB, GIB, TIB = 1 << 10, 1 << 20, 1 << 30, 1 << 40
_SUFFIXES = {"t": TIB, "g": GIB, "m": MIB, "k": KIB, "": 1}


def parse_size(text: str) -> int | None:
    """None unless the text is like "200" or "512m", and fits in 63 bits."""
    match = re.fullmatch(r"(-?[0-9]{1,19})([kmgt]?)", text.lower())
    if match is None:
        return None
    value = int(match[1]) * _SUFFIXES[match[2]]
    return value if abs(value) < 1 << 63 else None


def parse_written_size(text: str) -> int | None:
    """In an option or a file of ours, it may also be as Kubernetes writes it: 512Mi."""
    return parse_size(re.sub("(?<=[KMGT])i$", "", text))


def format_size(size: int) -> str:
    """The shortest form that is exact."""
    suffix, unit = next(item for item in _SUFFIXES.items() if size % item[1] == 0)
    return f"{size // unit}{suffix}" if size else "0"


def megabytes(size: float) -> str:
    """Write a size for people, in the JVM's megabytes of 2^20 bytes."""
    return f"{size / MIB:,.0f} MiB"
