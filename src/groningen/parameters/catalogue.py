"""Parameters as data. `catalogue.toml` lists those that are not flags, and explains the fields."""

import math
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from groningen.sizes import MIB, format_size, parse_size
from groningen.v1 import jvm_pb2
from groningen.v1.jvm_pb2 import Gene, GeneKind

_ROUND_NUMBERS = sorted(
    {int(digits * 10**power) for digits in (1, 1.5, 2, 3, 4, 6, 8) for power in range(18)}
)
# Four to a doubling, in whole megabytes: 32, 40, 48, 56, 64...
_ROUND_SIZES = sorted(
    {MIB * max(1, (quarters << power) // 4) for quarters in (4, 5, 6, 7) for power in range(40)}
)
_FEW_VALUES = 16


@dataclass(frozen=True)
class Entry:
    """One parameter's type, range, conditions and meaning, before it is fitted to a subject."""

    name: str
    kind: str
    does: str = "is one of the settings that you added to the search"
    influence: float = 1.0
    range: Sequence[int | str] = (0, 1)
    scale: str = "log"
    step: int = 1
    values: Sequence[int] = ()
    labels: Sequence[str] = ()
    required: bool = False
    needs: str = ""
    unless: Sequence[str] = ()
    at_most: str = ""
    at_most_share: float = 1.0
    for_servers: bool = False
    variable: str = ""
    resource: str = ""

    def gene(self) -> Gene:
        """Return the entry as a `Gene`, the stored form of a parameter, with no values yet."""
        return Gene(
            name=self.name,
            kind=GeneKind.Value(f"GENE_KIND_{self.kind.upper()}"),
            labels=self.labels,
            required=self.required,
            needs=self.needs,
            unless=self.unless,
            at_most=self.at_most,
            at_most_share=self.at_most_share,
            influence=self.influence,
        )

    def all_values(self) -> list[int]:
        """Return the values to try over the entry's whole range. A label's value is its index."""
        if self.values or self.labels:
            return list(self.values or range(len(self.labels)))
        return self.values_between(*(parse_size(str(end)) or 0 for end in self.range))

    def values_between(self, low: int, high: int) -> list[int]:
        """Return both ends, and the round values between them on the entry's scale."""
        inner: Sequence[int]
        if self.scale == "doubling":
            inner = [1 << power for power in range(63)]
        elif self.scale == "linear":
            step = max(self.step, math.ceil((high - low) / 100))
            inner = range(low, high, step)
        elif self.kind == "size":
            inner = _ROUND_SIZES
        else:
            inner = range(low, high) if high - low < _FEW_VALUES else _ROUND_NUMBERS
        return sorted({low, high, *(value for value in inner if low < value < high)})


def format_value(gene: Gene, value: int) -> str:
    """Return a gene's integer value as text, such as "true", "compact", "512m" or "4"."""
    match gene.kind:
        case jvm_pb2.GENE_KIND_BOOLEAN:
            return "true" if value else "false"
        case jvm_pb2.GENE_KIND_LABEL:
            return gene.labels[value]
        case jvm_pb2.GENE_KIND_SIZE:
            return format_size(value)
        case _:
            return str(value)


CATALOGUE = {
    name: Entry(name, **fields)
    for name, fields in tomllib.loads(Path(__file__).with_suffix(".toml").read_text()).items()
}
