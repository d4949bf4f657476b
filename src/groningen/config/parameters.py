"""Lists the values of the program's own settings, and fills them into its commands."""

import math
import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from decimal import Decimal

from groningen.arms import CLASS_ARCHIVE
from groningen.config.limits import MAX_GENE_VALUE_COUNT
from groningen.sizes import format_size, parse_size
from groningen.v1.config_pb2 import FlagRange, ParameterRule, PipelineConfig
from groningen.v1.jvm_pb2 import ExperimentArgs

_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]{1,9})?")
_ROUND_DIGITS = tuple(map(Decimal, ("1", "1.5", "2", "3", "4", "6", "8")))
_FEW_VALUES = 16
# A range whose ends differ by this factor has values that grow by a factor too.
_WIDE_RATIO = 10


def values_of(rule: ParameterRule) -> list[str]:
    """Return a rule's values as the program gets them. Raises ValueError for a bad range."""
    if not rule.HasField("range"):
        return list(dict.fromkeys(rule.choices.values))
    given = rule.range
    low, high, step = (number_in(text) for text in (given.low, given.high, given.step or "1"))
    if low is None or high is None or step is None:
        raise ValueError(f"the range of {rule.name} needs numbers, like 1..64, 0.3..0.8 or 8k..1m")
    if low >= high or step <= 0:
        raise ValueError(f"the range of {rule.name} must rise from {given.low} to {given.high}")
    if not given.step:
        numbers = _round_numbers(given, low, high)
    elif (count := int((high - low) / step) + 1) > MAX_GENE_VALUE_COUNT:
        raise ValueError(f"the range of {rule.name} has more than {MAX_GENE_VALUE_COUNT} values")
    else:
        numbers = [low + n * step for n in range(count)]
    return [format_size(int(n)) if _has_sizes(given) else f"{n.normalize():f}" for n in numbers]


def number_in(text: str) -> Decimal | None:
    """Return the number or the size that a text is, or None if it is neither."""
    if _NUMBER.fullmatch(text):
        return Decimal(text)
    return None if (size := parse_size(text)) is None else Decimal(size)


def _has_sizes(given: FlagRange) -> bool:
    return not (_NUMBER.fullmatch(given.low) and _NUMBER.fullmatch(given.high))


def _round_numbers(given: FlagRange, low: Decimal, high: Decimal) -> list[Decimal]:
    is_whole = "." not in given.low + given.high
    if is_whole and high - low < _FEW_VALUES:
        inner = [low + n for n in range(int(high - low))]
    elif _has_sizes(given) or (is_whole and low >= 0 and high.to_integral() in _POWERS_OF_TWO):
        inner = [each * digit for each in _POWERS_OF_TWO for digit in _ROUND_DIGITS[:2]]
    elif low >= 0 and high >= _WIDE_RATIO * (low or is_whole) > 0:
        inner = [digit.scaleb(power) for digit in _ROUND_DIGITS for power in range(-9, 18)]
    else:
        unit = Decimal(1).scaleb((high - low).adjusted() - 1)
        step = next(n * unit for n in (1, 2, 5, 10) if (high - low) / (n * unit) < _FEW_VALUES)
        inner = [n * step for n in range(math.ceil(low / step), math.ceil(high / step))]
    fitting = (each for each in inner if low < each < high and not (is_whole and each % 1))
    return sorted({low, high, *fitting})


_POWERS_OF_TWO = [Decimal(1 << power) for power in range(60)]


def baseline_values(config: PipelineConfig) -> dict[str, str]:
    """Return the owner's value of each parameter for which the configuration has one."""
    rules = config.search_space.parameters
    found = {each.name: each.baseline or "".join(each.choices.values[:1]) for each in rules}
    return {name: value for name, value in found.items() if value}


def filled_text(text: str, values: Mapping[str, str]) -> str:
    """Replace each {NAME} that has a value, and leave other braces and ${NAME} alone."""
    return re.sub(r"(?<!\$)\{([\w.-]+)\}", lambda match: values.get(match[1], match[0]), text)


def with_values(config: PipelineConfig, changes: Mapping[str, str]) -> PipelineConfig:
    """Return the configuration with the owner's values, or else these, filled into its commands."""
    if not (values := {**baseline_values(config), **changes}):
        return config
    config = deepcopy(config)
    command = config.command
    for words in (
        command.args,
        command.sample_args,
        command.prepare_command,
        command.check_command,
    ):
        words[:] = [filled_text(each, values) for each in words]
    return config


def other_parameters(args: ExperimentArgs) -> dict[str, str]:
    """Return an arm's changes to the parameters that are neither flags nor resources, by name."""
    archive = {CLASS_ARCHIVE: "true"} if args.uses_class_archive else {}
    return {**archive, **args.variables, **args.parameters}


def with_parameters(flags: Sequence[str], parameters: Mapping[str, str]) -> list[str]:
    """Return a candidate's flags, followed by NAME=VALUE for each of its other parameters."""
    return [*flags, *(f"{name}={value}" for name, value in sorted(parameters.items()))]


def words_of(args: ExperimentArgs) -> list[str]:
    """Return all that an arm changes, as words for its owner to read."""
    return with_parameters(args.flags, other_parameters(args))
