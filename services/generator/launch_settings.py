"""Writes a candidate as the flags that follow, and so override, the owner's."""

from groningen.jvm.candidates import COLLECTOR
from groningen.jvm.collectors import OWNED_BY, SELECTORS
from groningen.jvm.flags import (
    SHORT_FORMS,
    UNLOCK_DIAGNOSTIC,
    UNLOCK_EXPERIMENTAL,
    merged_settings,
    settings_of,
)
from groningen.jvm.sizes import format_size
from groningen.v1 import jvm_pb2
from groningen.v1.gc_pb2 import Collector
from groningen.v1.jvm_pb2 import Candidate, ExperimentArgs, Gene, JvmProfile, SearchSpace

_SHORT_FORM_OF = {names[0]: short for short, names in SHORT_FORMS.items()}


def launch_settings(
    candidate: Candidate, space: SearchSpace, profile: JvmProfile
) -> ExperimentArgs:
    """The flags give the same JVM whether or not the replaced flags are removed."""
    settings = candidate.settings
    collector = Collector.ValueType(settings[COLLECTOR])
    inherited = [*profile.owner_flags, *profile.other_jvm_flags]
    clashing = {
        name: None
        for flag in inherited
        for name, value in settings_of(flag).items()
        if value == "true" and OWNED_BY.get(name, collector) != collector
    }
    flags = [f"-XX:-{name}" for name in clashing]
    flags += [_flag(gene, settings[gene.name]) for gene in space.genes if gene.name in settings]

    names = merged_settings(flags).keys()
    described = [profile.flags[name] for name in names if name in profile.flags]
    unlocks = [UNLOCK_EXPERIMENTAL] * any(flag.experimental for flag in described)
    unlocks += [UNLOCK_DIAGNOSTIC] * any(flag.diagnostic for flag in described)
    replaced = [
        flag
        for flag in profile.owner_flags
        if settings_of(flag).keys() <= names
        if flag not in flags
    ]
    return ExperimentArgs(flags=unlocks + flags, replaced_flags=dict.fromkeys(replaced))


def _flag(gene: Gene, value: int) -> str:
    match gene.kind:
        case jvm_pb2.GENE_KIND_COLLECTOR:
            return f"-XX:+{SELECTORS[Collector.ValueType(value)]}"
        case jvm_pb2.GENE_KIND_BOOLEAN:
            return f"-XX:{'+' if value else '-'}{gene.name}"
        case jvm_pb2.GENE_KIND_LABEL:
            return f"-XX:{gene.name}={gene.labels[value]}"
        case jvm_pb2.GENE_KIND_SIZE if gene.name in _SHORT_FORM_OF:
            return f"-{_SHORT_FORM_OF[gene.name]}{format_size(value)}"
        case jvm_pb2.GENE_KIND_SIZE:
            return f"-XX:{gene.name}={format_size(value)}"
        case _:
            return f"-XX:{gene.name}={value}"
