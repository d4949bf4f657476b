"""Refuses settings of the program's own, and templates, that can't be searched."""

import re
from collections.abc import Sequence

from groningen.arms import CLASS_ARCHIVE
from groningen.config.checks.violations import Violations
from groningen.config.drivers import driver_of
from groningen.config.groups import Resolved
from groningen.config.limits import MAX_GENE_VALUE_COUNT
from groningen.config.parameters import values_of
from groningen.frameworks.presets import is_framework_setting, preset_for
from groningen.hotspot.options import end_of_options
from groningen.v1.config_pb2 import ParameterRule, PipelineConfig

_MAX_COUNT = 20
_MAX_VALUE_LENGTH = 200
_RESERVED_NAMES = ("host", "port", "index", "seconds", "input", CLASS_ARCHIVE)
_JVM_FLAG = re.compile(r"-X(m[sxn]|ss|X:)")


def check_parameters(group: Resolved, found: Violations) -> None:
    config, field = group.config, "search_space.parameters"
    rules, templates = config.search_space.parameters, config.command.templates
    found.between(field, "the number of parameters", len(rules), 0, _MAX_COUNT)
    found.once_each(field + "[{}].name", "has more than one rule", (each.name for each in rules))
    if rules and not driver_of(config).passes_variables:
        found.add(field, f"the {driver_of(config).name} driver can't pass on a program's settings")
    for index, rule in enumerate(rules[:_MAX_COUNT]):
        if problem := _problem(rule, config):
            found.add(f"{field}[{index}]", problem)

    field = group.path_of("command", "templates")
    found.between(field, "the number of templates", len(templates), 0, _MAX_COUNT)
    found.once_each(field + "[{}]", "is written twice", (each.output_file for each in templates))
    for each in templates:
        if not all(path and "\0" not in path for path in (each.template_file, each.output_file)):
            found.add(field, "a template needs the path of its own file, and of the one to write")
    if templates and not rules:
        found.add(field, "a template needs a parameter to fill in")
    if templates and (config.subjects.count > 1 or config.command.overlap):
        found.add(field, "runs that share a written file can't be alive at once")


def _problem(rule: ParameterRule, config: PipelineConfig) -> str:
    name, command = rule.name, config.command.args
    if not re.fullmatch(r"[A-Za-z][\w.-]{0,99}", name, re.ASCII):
        return f"{name!r} is not a name of up to 100 letters, digits, dots, - and _"
    if name in _RESERVED_NAMES:
        return f"{name} has a meaning of its own; give the parameter another name"
    try:
        values = values_of(rule)
    except ValueError as error:
        return str(error)
    for value in [*values, rule.baseline or "unset"]:
        if not (value.isprintable() and 0 < len(value) <= _MAX_VALUE_LENGTH):
            return f"each value of {name} must be 1 to {_MAX_VALUE_LENGTH} printable characters"
    if len(values) > MAX_GENE_VALUE_COUNT:
        return f"{name} has more than {MAX_GENE_VALUE_COUNT} values"
    if (preset := preset_for(command)) and name in (preset.flags_setting, preset.heap_setting):
        return f"{name} follows from the JVM's flags; search those, as with --range Xmx=1g..4g"
    if is_framework_setting(command, name):
        return "" if values else f"{name} has no values"
    if len({*values, rule.baseline} - {""}) < 2:
        return f"{name} needs at least two values, as in {name}=1..64 or {name}=a,b"
    if rule.HasField("range") and not rule.baseline:
        return f"say which value of {name} you use now, as in --baseline {name}={values[0]}"
    return _misplacement(f"{{{name}}}", command or [""])


def _misplacement(placeholder: str, command: Sequence[str]) -> str:
    if placeholder in command[0]:
        return f"{placeholder} can't stand in the name of the program"
    if any(placeholder in e for e in command[: end_of_options(command)] if _JVM_FLAG.match(e)):
        return f"{placeholder} can't stand in a flag of the JVM; search that flag with --range"
    return ""
