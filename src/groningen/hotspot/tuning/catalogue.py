"""The tunable flags as typed entries, and how an owner's values for them are read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from groningen.errors import InputError, suggestion
from groningen.hotspot.collectors import BY_NAME, OWNED_BY
from groningen.hotspot.flags import CATALOGUE_DATA
from groningen.hotspot.instrumentation import reserved_names
from groningen.parameters.catalogue import Entry
from groningen.sizes import parse_size
from groningen.v1.jvm_pb2 import GENE_KIND_BOOLEAN, GENE_KIND_LABEL, Gene, JvmFlag, JvmProfile

_BOOLEANS = {"true": 1, "on": 1, "+": 1, "1": 1, "false": 0, "off": 0, "-": 0, "0": 0}
_KINDS = {"bool": "boolean", "size_t": "size", "double": "label", "ccstr": "label"}


@dataclass(frozen=True)
class FlagEntry(Entry):
    """A parameter that is a -XX flag. `hotspot/catalogue.toml` explains the fields."""

    collectors: Sequence[str] = ()
    exclusive: bool = False
    holds_room: bool = False
    rigid_in: Sequence[str] = ()
    for_short_runs: bool = False
    slower_when_warm: bool = False
    keeps: str = ""
    needs_huge_pages: bool = False
    while_default: Mapping[str, str] = field(default_factory=dict)
    brings: Mapping[str, int] = field(default_factory=dict)
    switches_off: str = ""
    only_at: str = ""

    def gene(self) -> Gene:
        gene = super().gene()
        gene.collectors.extend(BY_NAME[name] for name in self.collectors)
        return gene


CATALOGUE = {name: FlagEntry(name, **fields) for name, fields in CATALOGUE_DATA.items()}


def entry_for(name: str, profile: JvmProfile) -> FlagEntry:
    """Return a flag's catalogue entry, or one made from its type. Raises InputError."""
    if name not in profile.flags:
        hint = suggestion(name, profile.flags)
        raise InputError(f"the JVM ({profile.version}) has no flag {name}{hint}")
    if name in CATALOGUE:
        return CATALOGUE[name]
    if name in OWNED_BY:
        raise InputError(f"{name} selects a collector; name the collectors to try instead")
    if name in reserved_names():
        raise InputError(f"{name} can't be tuned: Groningen uses it to watch the JVM")
    return FlagEntry(name, _KINDS.get(profile.flags[name].type, "integer"))


def value_of(gene: Gene, text: str, flag: JvmFlag) -> int:
    """Parse a flag's text as its gene's integer value, adding an unknown label to the gene."""
    if gene.kind == GENE_KIND_LABEL:
        if text not in gene.labels:
            gene.labels.append(text)
        return list(gene.labels).index(text)
    if gene.kind == GENE_KIND_BOOLEAN:
        if text.lower() not in _BOOLEANS:
            raise InputError(f"{gene.name} is true or false, not {text!r}")
        return _BOOLEANS[text.lower()]
    value = parse_size(text)
    if value is None:
        raise InputError(f"{gene.name} takes a whole number or a size, not {text!r}")
    if flag.HasField("min_value") and value < flag.min_value:
        raise InputError(f"the JVM takes no {gene.name} below {flag.min_value}, so not {text}")
    if flag.HasField("max_value") and value > flag.max_value:
        raise InputError(f"the JVM takes no {gene.name} above {flag.max_value}, so not {text}")
    return value
