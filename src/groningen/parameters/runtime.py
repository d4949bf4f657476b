"""The interface of a JVM's package, and the two steps that combine its flags with other parameters.

`build_space` lists what a search may vary, and `launch_spec` says how to launch one candidate.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from groningen.arms import Settings
from groningen.config.drivers import driver_of
from groningen.messages import enum_word
from groningen.parameters import resources
from groningen.parameters.catalogue import CATALOGUE, format_value
from groningen.parameters.space import Space
from groningen.v1.config_pb2 import PipelineConfig, Resource
from groningen.v1.container_pb2 import Resources
from groningen.v1.generator_pb2 import BaselineUsage
from groningen.v1.jvm_pb2 import ExperimentArgs, FlagNote, JvmProfile, SearchSpace
from groningen.v1.reason_pb2 import Reason


@dataclass
class LaunchSpec:
    """Everything that a candidate changes about the owner's launch."""

    # They follow the owner's flags, and so override them.
    flags: list[str] = field(default_factory=list)
    # One for each flag, saying why it is there.
    notes: list[FlagNote] = field(default_factory=list)
    # The owner's flags that `flags` make redundant.
    replaced_flags: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    # They follow the owner's arguments.
    arguments: list[str] = field(default_factory=list)
    resources: Resources | None = None

    def to_message(self) -> ExperimentArgs:
        return ExperimentArgs(**vars(self))


@dataclass(frozen=True)
class Runtime:
    """What one kind of JVM supplies to the generator and the hypothesizer."""

    # Fits the JVM's flags and the owner's rules to a subject. Raises InputError for a bad rule.
    build_space: Callable[[PipelineConfig, JvmProfile, BaselineUsage], SearchSpace]
    # Reads a stored space, adding the JVM's constraints, features and starts.
    load_space: Callable[[SearchSpace], Space]
    # Writes the settings of the JVM's own parameters as flags. The last argument is the
    # container's new memory limit, or 0.
    write_flags: Callable[[Settings, SearchSpace, JvmProfile, int], LaunchSpec]
    # These tell the owner about the JVM, about a space at a heap floor, and what a space omits.
    describe_jvm: Callable[[JvmProfile], Reason]
    describe_space: Callable[[SearchSpace, int], Reason]
    explain_omission: Callable[[SearchSpace, JvmProfile, PipelineConfig], Reason | None]


def build_space(
    runtime: Runtime, config: PipelineConfig, profile: JvmProfile, usage: BaselineUsage
) -> SearchSpace:
    """Return a space of the JVM's flags and of the other parameters that apply to the subject."""
    space = runtime.build_space(config, profile, usage)
    driver = driver_of(config)
    tuned = {enum_word(Resource, each) for each in driver.tuned_resources(config)}
    for entry in CATALOGUE.values():
        if not (entry.resource in tuned if entry.resource else driver.passes_variables):
            continue
        gene = entry.gene()
        if entry.resource == "cpu":
            gene.values[:] = resources.cpu_requests(profile.container, usage)
            gene.baseline_value = gene.values[-1]
        else:
            gene.values[:] = entry.all_values()
        space.genes.append(gene)
        for written, picked in zip(config.search.candidates, space.hand_picked, strict=True):
            if gene.required:
                given = getattr(written.container_genes, gene.name, 0)
                picked.settings[gene.name] = given or gene.values[-1]
    if "memory" in tuned:
        space.outside_heap_bytes = resources.outside_heap_bytes(usage)
    return space


def launch_spec(
    runtime: Runtime, settings: Settings, space: SearchSpace, profile: JvmProfile
) -> LaunchSpec:
    """Return the flags, variables, arguments and resources that a candidate stands for."""
    heap = settings.get(runtime.load_space(space).capacity, 0)
    sizes = resources.resources_for(settings, heap, space.outside_heap_bytes, profile.container)
    for_jvm = {name: value for name, value in settings.items() if name not in CATALOGUE}
    spec = runtime.write_flags(for_jvm, space, profile, sizes.memory_limit_bytes)
    spec.resources = sizes if sizes.ListFields() else None
    for gene in space.genes:
        if gene.name in settings and (entry := CATALOGUE.get(gene.name)):
            text = format_value(gene, settings[gene.name])
            if entry.variable:
                spec.variables[entry.variable] = text
            if entry.argument:
                spec.arguments.append(entry.argument.replace("{}", text))
    return spec
