"""What an arm or a release runs in place of its group's command or image."""

from copy import deepcopy

from groningen.config.checks.server import check_arguments
from groningen.config.checks.violations import Violations
from groningen.config.groups import COMMAND_DRIVER, KUBERNETES_DRIVER, driver_of
from groningen.v1.config_pb2 import ArmConfig, PipelineConfig
from groningen.v1.watch_pb2 import Release

# Each replaces the field of that name in its driver's section.
LAUNCH_FIELDS = {
    "args": COMMAND_DRIVER,
    "working_directory": COMMAND_DRIVER,
    "java_home": COMMAND_DRIVER,
    "image": KUBERNETES_DRIVER,
}


def launch_of(source: ArmConfig | Release) -> ArmConfig:
    return ArmConfig(**{f.name: v for f, v in source.ListFields() if f.name in LAUNCH_FIELDS})


def with_launch(snapshot: PipelineConfig, source: ArmConfig | Release) -> PipelineConfig:
    config = deepcopy(snapshot)
    for field, value in launch_of(source).ListFields():
        section = getattr(config, LAUNCH_FIELDS[field.name])
        section.ClearField(field.name)
        section.MergeFrom(type(section)(**{field.name: value}))
    return config


def launch_in(snapshot: PipelineConfig) -> ArmConfig:
    """Return the command or the image that the group itself gives."""
    return ArmConfig(
        **{name: getattr(getattr(snapshot, part), name) for name, part in LAUNCH_FIELDS.items()}
    )


def check_launch(
    path: str, source: ArmConfig | Release, snapshot: PipelineConfig, found: Violations
) -> None:
    driver = driver_of(snapshot)
    for field, _ in launch_of(source).ListFields():
        if (needed := LAUNCH_FIELDS[field.name]) != driver:
            found.add(f"{path}.{field.name}", f"it takes the {needed} driver, not the {driver} one")
    check_arguments(f"{path}.args", source.args, found)
    found.absolute(f"{path}.working_directory", "the working directory", source.working_directory)
    found.absolute(f"{path}.java_home", "a JDK's folder", source.java_home)
    found.image(f"{path}.image", source.image)
