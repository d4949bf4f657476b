"""Checks clusters and groups, and the values that each group ends up with."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath

from groningen.config.canaries import WHOLE_GROUP, restarts_whole_group
from groningen.config.checks.kubernetes import check_kubernetes
from groningen.config.checks.placement import check_placement
from groningen.config.checks.server import check_arguments, check_server
from groningen.config.checks.violations import Violations
from groningen.config.groups import (
    COMMAND_DRIVER,
    DRIVERS,
    KUBERNETES_DRIVER,
    MANAGED_DRIVER,
    Resolved,
    driver_of,
    is_server,
)
from groningen.config.limits import MAX_SUBJECT_COUNT
from groningen.config.syntax import hours
from groningen.v1.config_pb2 import PipelineConfig

MAX_GROUP_COUNT = 50
_MAX_NAME_LENGTH = 100
_MAX_COMMAND_SUBJECT_COUNT = 64


def check_clusters(config: PipelineConfig, found: Violations) -> None:
    count = sum(len(cluster.groups) for cluster in config.clusters)
    found.between("clusters", "the number of groups", count, 0, MAX_GROUP_COUNT)
    found.once_each("clusters[{}].name", "is named twice", (each.name for each in config.clusters))
    _check_user("user", config.user, found)
    for i, cluster in enumerate(config.clusters):
        path = f"clusters[{i}]"
        _check_name(f"{path}.name", cluster.name, found)
        _check_user(f"{path}.user", cluster.user, found)
        if not cluster.groups:
            found.add(f"{path}.groups", "a cluster needs at least one group")
        names = (each.name for each in cluster.groups)
        found.once_each(path + ".groups[{}].name", "is named twice", names)
        for j, group in enumerate(cluster.groups):
            _check_name(f"{path}.groups[{j}].name", group.name, found)
            _check_user(f"{path}.groups[{j}].user", group.user, found)


def _check_name(field: str, name: str, found: Violations) -> None:
    if not name:
        found.add(field, "a name is needed")
    elif len(name) > _MAX_NAME_LENGTH or "/" in name or not name.isprintable():
        found.add(field, f"a name has up to {_MAX_NAME_LENGTH} printable characters, and no /")


def _check_user(field: str, user: str, found: Violations) -> None:
    if user:
        _check_name(field, user, found)


def check_group(group: Resolved, found: Violations) -> None:
    config = group.config
    if len(given := [name for name in DRIVERS if config.HasField(name)]) > 1:
        found.add(group.path_of(given[-1]), f"a group has one driver, not {' and '.join(given)}")
    elif check := _DRIVER_CHECKS.get(driver_of(config)):
        check(group, found)
    if is_server(config):
        check_server(group, found)
    check_placement(group, found)


def _nowhere(group: Resolved) -> str:
    return ": none is in the group, its cluster or the top" if group.cluster else ""


def _check_command(group: Resolved, found: Violations) -> None:
    command, subjects = group.config.command, group.config.subjects

    def at(field: str) -> str:
        return group.path_of("command", field)

    if not "".join(command.args[:1]) and not group.config.HasField("comparison"):
        found.add(at("args"), f"there is no command to tune{_nowhere(group)}")
        return
    check_arguments(at("args"), command.args, found)
    for pipe in (each for each in command.args if re.search(r"/dev/fd/([3-9]|\d\d+)$", each)):
        found.add(at("args"), f"{pipe} can be read only once; save it to a file, and name that")
    check_arguments(at("prepare_command"), command.prepare_command, found)
    check_arguments(at("check_command"), command.check_command, found)
    found.absolute(at("stdin_file"), "the standard input", command.stdin_file)
    for status in command.ok_statuses:
        found.between(at("ok_statuses"), "an exit status", status, 0, 255)
    if "\0" in command.working_directory:
        found.add(at("working_directory"), "the working directory has a NUL character in it")
    if not PurePosixPath(command.working_directory).is_absolute():
        found.add(at("working_directory"), "the working directory must be an absolute path")
    found.absolute(at("java_home"), "a JDK's folder", command.java_home)
    count_path = group.path_of("subjects", "count")
    found.between(count_path, "a command's subjects", subjects.count, 1, _MAX_COMMAND_SUBJECT_COUNT)
    if subjects.control_count:
        path = group.path_of("subjects", "control_count")
        found.add(path, "a command has no control subjects: each block has a baseline trial")


def _check_pods(group: Resolved, found: Violations) -> None:
    check_kubernetes(group, found)
    found.image(group.path_of("kubernetes", "image"), group.config.kubernetes.image)


def _check_managed(group: Resolved, found: Violations) -> None:
    managed, subjects = group.config.managed, group.config.subjects

    def at(field: str) -> str:
        return group.path_of("managed", field)

    if not managed.settings_directory:
        found.add(at("settings_directory"), f"a settings directory is needed{_nowhere(group)}")
    elif not managed.settings_directory.startswith("/"):
        found.add(at("settings_directory"), "the settings directory must be an absolute path")
    if managed.working_directory and not managed.working_directory.startswith("/"):
        found.add(at("working_directory"), "the working directory must be an absolute path")
    if "\0" in managed.settings_directory + managed.working_directory:
        found.add(at("settings_directory"), "a path has a NUL character in it")
    check_arguments(at("restart_command"), managed.restart_command, found)
    if restarts_whole_group(group.config):
        found.add(at("restart_command"), WHOLE_GROUP)
    check_arguments(at("gate_command"), managed.gate_command, found)
    path = group.path_of("subjects", "count")
    found.between(path, "the number of subjects", subjects.count, 0, MAX_SUBJECT_COUNT)
    most = (subjects.count if subjects.count > 0 else MAX_SUBJECT_COUNT) - 1
    path = group.path_of("subjects", "control_count")
    found.between(path, f"the number of controls of {group.name}", subjects.control_count, 0, most)
    most = 10**6 if managed.pool else most
    found.between(
        at("min_healthy_count"), "the number that stay healthy", managed.min_healthy_count, 0, most
    )
    _check_user(at("pool"), managed.pool, found)
    found.parses(at("time_zone"), hours.parse_zone, managed.time_zone)
    for text in managed.allowed_hours:
        found.parses(at("allowed_hours"), hours.parse_span, text)


_DRIVER_CHECKS: dict[str, Callable[[Resolved, Violations], None]] = {
    COMMAND_DRIVER: _check_command,
    MANAGED_DRIVER: _check_managed,
    KUBERNETES_DRIVER: _check_pods,
}
