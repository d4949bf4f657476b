"""The English text for each reason code. Every module's `TEMPLATES` is loaded automatically."""

from collections.abc import Callable

# A string for `str.format`, or a function that takes the reason's values as keywords.
Template = str | Callable[..., str]
