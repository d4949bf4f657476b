"""Finds numbers in the JSON that a command prints."""

import json
import math
import re
from typing import Any, NamedTuple

from groningen.errors import MeasurementError, suggestion
from groningen.scoring.metrics import APPLICATION_METRICS
from groningen.services.executor.server.metrics.common import short_list
from groningen.v1.replies_pb2 import Replies

Document = dict[str, Any]

_OBJECT_START = re.compile(r'\{\s*"')
# As floats, integers of any length can be read.
_DECODER = json.JSONDecoder(parse_int=float)
_MAX_KEYS = 12
_STATUS = re.compile(r"[0-9]{1,9}")
_MAX_REPLIES = 2**53


class Output(NamedTuple):
    """The figures that a load command or a metrics command has printed."""

    values: dict[str, float]
    replies: Replies
    # The last JSON object, whichever tool printed the rest.
    document: Document | None


def last_object(output: str) -> Document | None:
    """Return the last JSON object in the output, ignoring other text around it, or None."""
    last, position = None, 0
    while start := _OBJECT_START.search(output, position):
        try:
            found, length = _object_at(output, start.start())
        except RecursionError:
            break
        # Past all that was read, since the inner objects of a broken one aren't results.
        last, position = found or last, start.start() + max(length, 1)
    return last


def _object_at(output: str, start: int) -> tuple[Document | None, int]:
    """Parse the JSON object at `start`, and return it (None if broken) and the length read."""
    # A failure costs as much as the text is long, so a log of broken lines is decoded in pieces.
    # No token spans lines: a piece that is merely too short fails at its very end.
    size = 1
    while True:
        end = output.find("\n", start + size) + 1 or len(output)
        try:
            return _DECODER.raw_decode(output[start:end])
        except json.JSONDecodeError as error:
            if start + error.pos < end or end == len(output):
                return None, error.pos
        size = 2 * (end - start)


def amount(value: object) -> float | None:
    """Return the value if it is a finite number and not negative, or else None."""
    return value if isinstance(value, float) and 0 <= value < math.inf else None


def output_of(document: Document | None) -> Output:
    """Return the standard metrics and the HTTP reply statistics that a JSON object holds."""
    found = {name: amount((document or {}).get(name)) for name in APPLICATION_METRICS}
    values = {name: value for name, value in found.items() if value is not None}
    return Output(values, reported_replies(document) or Replies(), document)


def reported_replies(document: Document | None) -> Replies | None:
    """Parse the object under the key "replies", or return None if it counts no reply."""
    found = _children(_children(document).get("replies"))
    statuses = {
        int(status): _count(count)
        for status, count in _children(found.get("status_counts")).items()
        if _STATUS.fullmatch(status)
    }
    count = _count(found.get("count")) or min(sum(statuses.values()), _MAX_REPLIES)
    mean_bytes = amount(found.get("mean_bytes"))
    return Replies(count=count, mean_bytes=mean_bytes, status_counts=statuses) if count else None


def _count(value: object) -> int:
    return min(round(amount(value) or 0), _MAX_REPLIES)


def number_at(document: Document, path: str) -> float:
    """Return the number at a dotted path. Raises MeasurementError, which says what is there."""
    value = _follow(document, path, "")
    if (number := amount(value)) is not None:
        return number
    if isinstance(value, dict | list):
        raise MeasurementError(f"{path} isn't a number; it has {_contents(value)}")
    raise MeasurementError(f"{path} is {json.dumps(value)[:60]}, not a finite number of 0 or more")


def _follow(node: object, path: str, walked: str) -> object:
    children = _children(node)
    if path in children:
        return children[path]
    # Keys may hold dots, so several can begin the path. The longest explains a failure.
    failures = []
    for key in sorted((k for k in children if path.startswith(f"{k}.")), key=len, reverse=True):
        try:
            return _follow(children[key], path[len(key) + 1 :], f"{walked}{key}.")
        except MeasurementError as failure:
            failures.append(failure)
    if failures:
        raise failures[0]
    hint = suggestion(path, children) or suggestion(path.partition(".")[0], children)
    place = walked.removesuffix(".") or "the top level"
    raise MeasurementError(f"the JSON has no {walked}{path}: {place} has {_contents(node)}{hint}")


def _children(node: object) -> Document:
    if isinstance(node, list):
        return {str(index): each for index, each in enumerate(node)}
    return node if isinstance(node, dict) else {}


def _contents(node: object) -> str:
    if isinstance(node, list):
        return f"the indexes 0 to {len(node) - 1}" if node else "no items"
    return (
        f"the keys {short_list(node, _MAX_KEYS)}" if node and isinstance(node, dict) else "no keys"
    )
