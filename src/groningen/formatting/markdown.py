"""Writes Markdown that is safe whatever a user's text contains."""

import re
from collections.abc import Iterable, Sequence


def escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#~@])", r"\\\1", " ".join(text.split()))


def block(text: str) -> str:
    """Return the text as a code block, with a fence longer than any run of backticks in it."""
    fence = "`" * max([3, *(len(each) + 1 for each in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], alignments: str) -> str:
    """Return a table. `alignments` has "<" (left) or ">" (right) for each column."""
    lines = [f"| {' | '.join(map(escaped, row))} |" for row in (headings, *rows)]
    rules = ("---:" if each == ">" else "---" for each in alignments)
    return "\n".join([lines[0], f"| {' | '.join(rules)} |", *lines[1:]])
