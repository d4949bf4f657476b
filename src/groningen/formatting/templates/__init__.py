"""The English of every reason. Each module here has a `TEMPLATES` table, and is found by itself."""

from collections.abc import Callable

# A string for `str.format`, or a function that takes the reason's values as keywords.
Template = str | Callable[..., str]
