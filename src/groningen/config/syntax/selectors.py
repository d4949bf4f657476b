"""Parses Prometheus's series selectors, such as http_requests_total{code=~"5.."}."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

_EXAMPLE = 'http_requests_total{code=~"5.."}'
_SELECTOR = re.compile(r"([a-zA-Z_:][a-zA-Z0-9_:]*)\s*(?:\{(.*)\})?", re.DOTALL)
_MATCHER = re.compile(
    r"""([a-zA-Z_][a-zA-Z0-9_]*) \s* (=~|!~|!=|=) \s*
    ("(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' | `[^`]*`) \s* (?:,\s*|\Z)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(x[0-7][0-9a-fA-F]|u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = dict(zip("abfnrtv\\\"'", "\a\b\f\n\r\t\v\\\"'", strict=True))


@dataclass(frozen=True)
class Matcher:
    label: str
    pattern: re.Pattern[str]
    is_negated: bool


@dataclass(frozen=True)
class Selector:
    name: str
    matchers: tuple[Matcher, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        """Return whether a series' labels satisfy every matcher. A missing label counts as ""."""
        return all(
            bool(each.pattern.fullmatch(labels.get(each.label, ""))) != each.is_negated
            for each in self.matchers
        )

    def mentions(self, label: str) -> bool:
        return any(each.label == label for each in self.matchers)


def parse_selector(text: str) -> Selector:
    """Parse a series selector. Raises ValueError with a message that can be shown to the user."""
    whole = _SELECTOR.fullmatch(text.strip())
    if not whole:
        raise ValueError(f"{text!r} isn't a series name with optional labels, like {_EXAMPLE}")
    matchers, rest = [], (whole[2] or "").strip()
    while rest:
        found = _MATCHER.match(rest)
        if not found:
            raise ValueError(
                f"can't read the labels from {rest!r} on: each takes =, !=, =~ or !~ and a quoted "
                f"value, with commas between them, like {_EXAMPLE}"
            )
        matchers.append(_matcher(found[1], found[2], _unquoted(found[3])))
        rest = rest[found.end() :]
    return Selector(whole[1], tuple(matchers))


def _matcher(label: str, operator: str, value: str) -> Matcher:
    try:
        pattern = re.compile(value if operator.endswith("~") else re.escape(value), re.DOTALL)
    except (re.error, OverflowError) as error:
        raise ValueError(f"the regular expression for {label} is wrong: {error}") from error
    return Matcher(label, pattern, is_negated=operator.startswith("!"))


def _unquoted(quoted: str) -> str:
    return quoted[1:-1] if quoted.startswith("`") else _ESCAPE.sub(_unescaped, quoted[1:-1])


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    if len(code) > 1:
        return chr(int(code[1:], 16))
    if code not in _ESCAPED:
        raise ValueError(f"\\{code} isn't an escape; in a regular expression write \\\\{code}")
    return _ESCAPED[code]
