"""Turns the program's own settings, and those of its framework, into genes."""

from collections.abc import Iterator, Sequence

from groningen.config.parameters import baseline_values, number_in, values_of
from groningen.errors import InputError
from groningen.frameworks.presets import is_framework_setting, mode_of
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.jvm_pb2 import GENE_KIND_LABEL, Gene, JvmProfile

# Nothing predicts such a setting's effect, which is often far larger than a flag's.
_INFLUENCE = 4.0


def gene_name(name: str) -> str:
    """Return the name of a setting's gene. It has braces, so that no flag has the same name."""
    return f"{{{name}}}"


def is_programs(name: str) -> bool:
    """Return whether a gene's name is that of a setting of the program's."""
    return name.startswith("{")


def program_genes(config: PipelineConfig, profile: JvmProfile) -> Iterator[Gene]:
    """Yield a gene for each setting to search. Raises InputError if one has no baseline."""
    command, present = config.command.args, profile.framework_settings
    kept = {rule.name for rule in config.search_space.flags if rule.keep}
    # The owner searches these through a parameter of their own.
    kept |= {name for name, value in present.items() if "{" in value}
    searched = {
        n: each for n, each in mode_of(command, present).parameters.items() if n not in kept
    }
    own = baseline_values(config) | dict(present)
    for rule in config.search_space.parameters:
        searched[rule.name] = values_of(rule)
        if is_framework_setting(command, rule.name):
            own[rule.name] = present.get(rule.name, rule.baseline)
    for name, values in searched.items():
        if not own.get(name):
            raise InputError(
                f"the command doesn't set {name}; give its present value with --baseline"
            )
        yield _gene(name, values, own[name])


def _gene(name: str, values: Sequence[str], baseline: str) -> Gene:
    labels = list(dict.fromkeys([baseline, *values]))
    numbers = {number: text for text in labels[::-1] if (number := number_in(text)) is not None}
    is_ordered = all(number_in(text) is not None for text in labels)
    if is_ordered:
        labels = [numbers[each] for each in sorted(numbers)]
    return Gene(
        name=gene_name(name),
        kind=GENE_KIND_LABEL,
        labels=labels,
        has_ordered_labels=is_ordered,
        values=range(len(labels)),
        baseline_value=labels.index(baseline),
        required=True,
        influence=_INFLUENCE,
    )
