"""The catalogue of tunable flags, as `catalogue.toml` describes it."""

import math
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from groningen.hotspot.collectors import BY_NAME
from groningen.sizes import MIB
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
    name: str
    kind: str
    does: str = "is one of the flags that you added to the search"
    influence: float = 1.0
    range: Sequence[int | str] = (0, 1)
    scale: str = "log"
    step: int = 1
    labels: Sequence[str] = ()
    collectors: Sequence[str] = ()
    required: bool = False
    needs: str = ""
    unless: Sequence[str] = ()
    at_most: str = ""
    at_most_share: float = 1.0
    holds_room: bool = False
    rigid_in: Sequence[str] = ()
    for_servers: bool = False
    switches_off: str = ""
    only_at: str = ""

    def gene(self) -> Gene:
        """Return the entry as a gene that has no values yet."""
        return Gene(
            name=self.name,
            kind=GeneKind.Value(f"GENE_KIND_{self.kind.upper()}"),
            labels=self.labels,
            required=self.required,
            collectors=[BY_NAME[name] for name in self.collectors],
            needs=self.needs,
            unless=self.unless,
            at_most=self.at_most,
            at_most_share=self.at_most_share,
            influence=self.influence,
        )

    def values_between(self, low: int, high: int) -> list[int]:
        """Both ends, and the values between them that a person would write."""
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


CATALOGUE = {
    name: Entry(name, **fields)
    for name, fields in tomllib.loads(Path(__file__).with_suffix(".toml").read_text()).items()
}
