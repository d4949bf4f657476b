"""Looks each group's values up: in the group, then its cluster, then the top."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message

from groningen.v1.config_pb2 import (
    ClusterConfig,
    CommandConfig,
    ManagedConfig,
    PipelineConfig,
    SubjectGroupConfig,
    SubjectsConfig,
)

DEFAULT_GROUP = "default"
COMMAND_DRIVER = "command"
MANAGED_DRIVER = "managed"

Level = PipelineConfig | ClusterConfig | SubjectGroupConfig

_SECTIONS: Final = ("command", "managed", "subjects")
_DEFAULTS = {
    COMMAND_DRIVER: PipelineConfig(
        command=CommandConfig(jvm_start_timeout=Duration(seconds=8), max_restart_count=0),
        subjects=SubjectsConfig(count=1),
    ),
    MANAGED_DRIVER: PipelineConfig(
        managed=ManagedConfig(
            warmup_timeout=Duration(seconds=300),
            window=Duration(seconds=24 * 3600),
            max_restart_count=3,
        ),
        subjects=SubjectsConfig(count=0, control_count=0),
    ),
}


@dataclass(frozen=True)
class Resolved:
    name: str
    cluster: str
    # The snapshot: a whole configuration for this group alone.
    config: PipelineConfig
    # Outermost first, each with the start of its fields' paths.
    levels: tuple[tuple[str, Level], ...]

    def path_of(self, section: str, field: str = "") -> str:
        """Where the value came from; in the group, if it was found nowhere."""
        found = [
            prefix
            for prefix, level in self.levels
            if any(each.name == field for each, _ in getattr(level, section).ListFields())
        ]
        return (found[-1] if found else self.levels[-1][0]) + f"{section}.{field}".rstrip(".")


def resolve(config: PipelineConfig) -> list[Resolved]:
    shared = PipelineConfig()
    shared.CopyFrom(config)
    shared.ClearField("clusters")
    for name in _SECTIONS:
        shared.ClearField(name)
    return [
        Resolved(name, cluster, _snapshot(shared, [level for _, level in levels]), levels)
        for name, cluster, levels in _groups(config)
    ]


def driver_of(snapshot: PipelineConfig) -> str:
    return MANAGED_DRIVER if snapshot.HasField("managed") else COMMAND_DRIVER


def _groups(config: PipelineConfig) -> Iterator[tuple[str, str, tuple[tuple[str, Level], ...]]]:
    if not config.clusters:
        yield DEFAULT_GROUP, "", (("", config),)
    for i, cluster in enumerate(config.clusters):
        outer = (("", config), (f"clusters[{i}].", cluster))
        for j, group in enumerate(cluster.groups):
            levels = (*outer, (f"clusters[{i}].groups[{j}].", group))
            yield f"{cluster.name}/{group.name}", cluster.name, levels


def _snapshot(shared: PipelineConfig, levels: list[Level]) -> PipelineConfig:
    snapshot = PipelineConfig()
    snapshot.CopyFrom(shared)
    is_managed = any(level.HasField("managed") for level in levels)
    for level in (_DEFAULTS[MANAGED_DRIVER if is_managed else COMMAND_DRIVER], *levels):
        snapshot.user = level.user or snapshot.user
        for section in _SECTIONS:
            _overlay(getattr(snapshot, section), getattr(level, section))
    if isinstance(levels[-1], SubjectGroupConfig):
        snapshot.search.candidates.extend(levels[-1].candidates)
    return snapshot


def _overlay(outer: Message, inner: Message) -> None:
    """An inner list or duration replaces the outer one, where protobuf would join them."""
    if fields := inner.ListFields():
        for field, _ in fields:
            outer.ClearField(field.name)
        outer.MergeFrom(inner)
