"""Errors and text helpers that the sources of metrics share."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from groningen.errors import MeasurementError


class NoObservationsError(MeasurementError):
    """The metric exists but has no value, which is no fault if the server had no requests."""


class Answer(NamedTuple):
    status: int
    text: str


def without_secrets(url: str) -> str:
    """Return the URL without its user, password and query, any of which may be a secret."""
    return re.sub(r"^(\w+://)?.*@", r"\1", url, flags=re.DOTALL).partition("?")[0]


def short_list(items: Iterable[str], limit: int) -> str:
    """Join the first `limit` distinct items in sorted order, and say how many more there are."""
    ordered = sorted(set(items))
    more = f" and {len(ordered) - limit} more" if len(ordered) > limit else ""
    return ", ".join(ordered[:limit]) + more


def label_text(labels: Iterable[tuple[str, str]]) -> str:
    return "{" + ",".join(f'{name}="{value}"' for name, value in labels) + "}"
