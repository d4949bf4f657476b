"""Picks the wanted series out of a page in Prometheus's text format."""

import functools
import math
import re
from collections.abc import Collection
from dataclasses import dataclass

from prometheus_client.parser import text_string_to_metric_families

Labels = tuple[tuple[str, str], ...]

_NAME = r"[a-zA-Z_:][a-zA-Z0-9_:]*"
_LABELS = r'\{(?:[^"}\n]++|"(?:[^"\\\n]++|\\.)*+")*+\}'
_FIRST_SAMPLE = re.compile(r"^[ \t]*+[^#\s].*", re.MULTILINE)
_SAMPLE = re.compile(rf"\s*(?:{_NAME})?[ \t]*(?:{_LABELS}|[ \t])[ \t]*[-+]?(?i:[0-9.]|nan|inf)")


@dataclass(frozen=True)
class Page:
    text: str
    # The declared types of the wanted families.
    types: dict[str, str]
    # By the name that the page prints. NaN is a value like any other here.
    samples: dict[str, dict[Labels, float]]

    def names(self) -> set[str]:
        """Return the names of all series and families on the page, wanted or not."""
        found = re.findall(rf"^(?:# TYPE )?({_NAME})", self.text, re.MULTILINE)
        return {name for name in set(found) if not name.endswith("_created")}


def parse_page(text: str, names: Collection[str]) -> Page:
    """Parse the named series from a page. Raises ValueError if the page has another format."""
    first = _FIRST_SAMPLE.search(text)
    if first and not _SAMPLE.match(first[0]):
        raise ValueError(f"it has the line {first[0][:60]!r}")
    wanted = "|".join(map(re.escape, sorted(names)))
    # A search for a newline is several times faster than one for ^.
    lines = "\n" + text
    types = dict(re.findall(rf"\n#[ \t]+TYPE[ \t]+({wanted})[ \t]+(\w+)", lines))
    samples: dict[str, dict[Labels, float]] = {}
    for line in re.finditer(rf"\n[ \t]*({wanted})(?=[ \t{{])[ \t]*({_LABELS})?[ \t]*(\S*)", lines):
        try:
            samples.setdefault(line[1], {})[_labels(line[2] or "")] = float(line[3])
        except (ValueError, IndexError) as error:
            raise ValueError(f"it has the line {line[0].strip()[:60]!r}") from error
    return Page(text, types, samples)


def label_number(text: str) -> float:
    """Parse the value of an `le` or `quantile` label, or return NaN if it is no number."""
    try:
        return float(text)
    except ValueError:
        return math.nan


# The parser is slow, and each scrape has much the same labels as the last. It sees no TYPE lines,
# which would make it rename counters.
@functools.lru_cache(maxsize=1 << 16)
def _labels(text: str) -> Labels:
    (family,) = text_string_to_metric_families(f"series{text} 0")
    return tuple(sorted(family.samples[0].labels.items()))
