"""The catalogue of tunable flags, as typed entries."""

from collections.abc import Sequence
from dataclasses import dataclass

from groningen.hotspot.collectors import BY_NAME
from groningen.hotspot.flags import CATALOGUE_DATA
from groningen.parameters.catalogue import Entry
from groningen.v1.jvm_pb2 import Gene


@dataclass(frozen=True)
class FlagEntry(Entry):
    """A parameter that is a -XX flag. `hotspot/catalogue.toml` explains the fields."""

    does: str = "is one of the flags that you added to the search"
    collectors: Sequence[str] = ()
    exclusive: bool = False
    holds_room: bool = False
    rigid_in: Sequence[str] = ()
    for_servers: bool = False
    switches_off: str = ""
    only_at: str = ""

    def gene(self) -> Gene:
        gene = super().gene()
        gene.collectors.extend(BY_NAME[name] for name in self.collectors)
        return gene


CATALOGUE = {name: FlagEntry(name, **fields) for name, fields in CATALOGUE_DATA.items()}
