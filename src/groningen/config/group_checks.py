"""Checks clusters and groups, and the values that each group ends up with."""

from pathlib import PurePosixPath

from groningen.config.groups import Resolved
from groningen.config.violations import Violations
from groningen.v1.config_pb2 import PipelineConfig

MAX_TRIAL_SECONDS = 7 * 24 * 3600
MAX_GROUP_COUNT = 50
_MAX_NAME_LENGTH = 100
_MAX_SUBJECT_COUNT = 10_000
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
    if config.HasField("managed") and config.HasField("command"):
        found.add(group.path_of("managed"), "a group has a command or is managed, not both")
    elif config.HasField("managed"):
        _check_managed(group, found)
    else:
        _check_command(group, found)


def _nowhere(group: Resolved) -> str:
    return ": none is in the group, its cluster or the top" if group.cluster else ""


def _check_command(group: Resolved, found: Violations) -> None:
    command, subjects = group.config.command, group.config.subjects

    def at(field: str) -> str:
        return group.path_of("command", field)

    if not command.args or not command.args[0]:
        found.add(at("args"), f"there is no command to tune{_nowhere(group)}")
        return
    if len(command.args) == 1 and " -" in command.args[0] and " - " not in command.args[0]:
        found.add(at("args"), "the program and its arguments go one by one, not as a single text")
    if any("\0" in text for text in (*command.args, command.working_directory)):
        found.add(at("args"), "the command has a NUL character in it")
    if not PurePosixPath(command.working_directory).is_absolute():
        found.add(at("working_directory"), "the working directory must be an absolute path")
    start_timeout = command.jvm_start_timeout
    found.seconds(
        at("jvm_start_timeout"), "the JVM's start timeout", start_timeout, 0.1, MAX_TRIAL_SECONDS
    )
    if command.HasField("deadline"):
        found.seconds(
            at("deadline"), "a trial's deadline", command.deadline, 0.1, MAX_TRIAL_SECONDS
        )
    found.between(
        at("max_restart_count"), "the number of restarts", command.max_restart_count, 0, 50
    )
    count_path = group.path_of("subjects", "count")
    found.between(count_path, "a command's subjects", subjects.count, 1, _MAX_COMMAND_SUBJECT_COUNT)
    if subjects.control_count:
        path = group.path_of("subjects", "control_count")
        found.add(path, "a command has no control subjects: each block has a baseline trial")


def _check_managed(group: Resolved, found: Violations) -> None:
    managed, subjects = group.config.managed, group.config.subjects

    def at(field: str) -> str:
        return group.path_of("managed", field)

    if not managed.settings_directory:
        found.add(at("settings_directory"), f"a settings directory is needed{_nowhere(group)}")
    elif not managed.settings_directory.startswith("/"):
        found.add(at("settings_directory"), "the settings directory must be an absolute path")
    found.seconds(at("warmup_timeout"), "the warm-up", managed.warmup_timeout, 1, MAX_TRIAL_SECONDS)
    found.seconds(at("window"), "the window", managed.window, 1, MAX_TRIAL_SECONDS)
    found.between(
        at("max_restart_count"), "the number of restarts", managed.max_restart_count, 0, 50
    )
    path = group.path_of("subjects", "count")
    found.between(path, "the number of subjects", subjects.count, 0, _MAX_SUBJECT_COUNT)
    most = (subjects.count if subjects.count > 0 else _MAX_SUBJECT_COUNT) - 1
    path = group.path_of("subjects", "control_count")
    found.between(path, f"the number of controls of {group.name}", subjects.control_count, 0, most)
