"""Writes a candidate as the flags that follow, and so override, the owner's."""

from groningen.arms import Settings
from groningen.hotspot import collectors
from groningen.hotspot import flags as jvm_flags
from groningen.hotspot.collectors import COLLECTOR, OWNED_BY, SELECTORS, collector_name
from groningen.hotspot.flags import HEAP, SHORT_FORMS, merged_settings, settings_of
from groningen.hotspot.tuning import ceiling
from groningen.hotspot.tuning.catalogue import CATALOGUE, FlagEntry
from groningen.parameters.catalogue import format_value
from groningen.parameters.runtime import LaunchSpec
from groningen.sizes import MIB, format_size
from groningen.v1 import jvm_pb2
from groningen.v1.gc_pb2 import Collector
from groningen.v1.jvm_pb2 import FlagNote, Gene, JvmProfile, SearchSpace

_SHORT_FORM_OF = {names[0]: short for short, names in SHORT_FORMS.items()}
_COLLECTORS_DO = {
    "serial": "collects in one thread, with the least bookkeeping and memory of its own",
    "parallel": "collects with several threads, and does no work between pauses",
    "cms": "clears the old generation while the program runs",
    "g1": "collects a few regions at a time, to keep pauses near a target",
    "zgc": "collects while the program runs, with pauses of about a millisecond or less",
    "shenandoah": "compacts while the program runs, with short pauses",
}


def write_flags(
    settings: Settings, space: SearchSpace, profile: JvmProfile, memory_limit: int
) -> LaunchSpec:
    """Return a candidate's flags, and the owner's flags that they replace.

    The flags give the same JVM whether or not the replaced flags are removed.
    """
    collector = Collector.ValueType(settings[COLLECTOR])
    notes = {
        flag: FlagNote(description="switches off a collector that your own flags may select")
        for flag in collectors.rival_switches(_inherited(profile), collector)
    }
    for gene in space.genes:
        if gene.name in settings:
            notes |= _written(gene, settings, profile, memory_limit)
    notes |= {
        flag: FlagNote(description=description)
        for flag, description in companions(settings, space, profile).items()
        if settings_of(flag).keys().isdisjoint(settings)
    }

    names = merged_settings(notes).keys()
    described = [profile.flags[name] for name in names if name in profile.flags]
    unlocks = [jvm_flags.UNLOCK_EXPERIMENTAL] * any(flag.experimental for flag in described)
    unlocks += [jvm_flags.UNLOCK_DIAGNOSTIC] * any(flag.diagnostic for flag in described)
    notes = dict.fromkeys(unlocks, FlagNote(description="allows one of the flags below")) | notes
    replaced = [
        flag
        for flag in profile.owner_flags
        if settings_of(flag).keys() <= names
        if flag not in notes and not profile.HasField("container")
    ]
    return LaunchSpec(list(notes), list(notes.values()), list(dict.fromkeys(replaced)))


def companions(settings: Settings, space: SearchSpace, profile: JvmProfile) -> dict[str, str]:
    """Return the flags that the settings need beside them, each with its description."""
    found = dict.fromkeys(
        ceiling.direct_memory_flags(settings[HEAP], settings[COLLECTOR], profile),
        "keeps the cap on direct buffers, which would shrink",
    )
    for gene in (each for each in space.genes if each.name in settings and each.name in CATALOGUE):
        entry, value = CATALOGUE[gene.name], settings[gene.name]
        for name, each in sorted(gene.companions.items()) if value in gene.values else ():
            found[f"-XX:{name}={each}"] = f"changes in step with {gene.name}"
        if entry.keeps in profile.flags and entry.keeps not in merged_settings(profile.owner_flags):
            size = format_size(int(profile.flags[entry.keeps].value) // MIB * MIB)
            found[f"-XX:{entry.keeps}={size}"] = f"keeps the cap that {gene.name} would lower"
        is_undone = not entry.only_at or entry.only_at == gene.labels[value]
        if is_undone and entry.switches_off in profile.flags:
            found[f"-XX:-{entry.switches_off}"] = f"is needed beside {gene.name}"
    return found


def _inherited(profile: JvmProfile) -> list[str]:
    """Return the owner's flags, plus those of any collector that a start script may select."""
    flags = [*profile.owner_flags, *profile.other_jvm_flags]
    if profile.has_start_script and not merged_settings(flags).keys().isdisjoint(OWNED_BY):
        names = (SELECTORS[each] for each in profile.collectors)
        flags += [f"-XX:+{name}" for name in names if not profile.flags[name].experimental]
    return flags


def _written(
    gene: Gene, settings: Settings, profile: JvmProfile, memory_limit: int
) -> dict[str, FlagNote]:
    """Return the flags for one gene, with their notes, or none if the owner's flags suffice."""
    value = settings[gene.name]
    note = FlagNote(gene=gene.name, description=_does(gene, value))
    if gene.name != HEAP:
        # The other JVMs' own sizes may not fit a new heap.
        is_shared = profile.other_jvm_count and settings[HEAP] != ceiling.owners_heap(profile)
        is_kept = _is_unchanged(gene, value) and _is_stated(gene, profile) and not is_shared
        return {} if is_kept else {_flag(gene, value): note}
    if _is_unchanged(gene, value) and not (memory_limit and ceiling.follows_memory(profile)):
        return {}
    first, *rest = ceiling.ceiling_flags(value, profile, gene.ruled, memory_limit)
    return {first: note} | dict.fromkeys(rest, FlagNote(description="does so for a small heap"))


def _is_unchanged(gene: Gene, value: int) -> bool:
    return gene.HasField("baseline_value") and not gene.ruled and value == gene.baseline_value


def _is_stated(gene: Gene, profile: JvmProfile) -> bool:
    """Return whether the owner's flags set this size explicitly, and don't leave it to the JVM."""
    names = SHORT_FORMS.get(_SHORT_FORM_OF.get(gene.name, ""), (gene.name,))
    return not merged_settings(profile.owner_flags).keys().isdisjoint(names)


def _does(gene: Gene, value: int) -> str:
    if gene.kind == jvm_pb2.GENE_KIND_COLLECTOR:
        return _COLLECTORS_DO[collector_name(value)]
    does = CATALOGUE.get(gene.name, FlagEntry(gene.name, "")).does
    is_off = gene.kind == jvm_pb2.GENE_KIND_BOOLEAN and not value and gene.name in CATALOGUE
    return f"no longer {does}" if is_off else does


def _flag(gene: Gene, value: int) -> str:
    match gene.kind:
        case jvm_pb2.GENE_KIND_COLLECTOR:
            return f"-XX:+{SELECTORS[Collector.ValueType(value)]}"
        case jvm_pb2.GENE_KIND_BOOLEAN:
            return f"-XX:{'+' if value else '-'}{gene.name}"
        case jvm_pb2.GENE_KIND_SIZE if gene.name in _SHORT_FORM_OF:
            return f"-{_SHORT_FORM_OF[gene.name]}{format_size(value)}"
        case _:
            return f"-XX:{gene.name}={format_value(gene, value)}"
