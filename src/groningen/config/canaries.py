"""How a live group's subjects are divided between candidates and the owner's flags."""

from dataclasses import dataclass

from groningen.v1.config_pb2 import PipelineConfig

INDEX = "{index}"
WHOLE_GROUP = (
    f"a restart command with no {INDEX} would take the whole group down at once; add {INDEX}, or "
    "leave the command out and each launcher restarts its own JVM"
)


@dataclass(frozen=True)
class Canaries:
    config: PipelineConfig
    subject_count: int

    @property
    def min_healthy_count(self) -> int:
        if self.config.HasField("kubernetes"):
            # They come on top of the workload's own pods.
            return 0
        managed = self.config.managed
        is_given = managed.HasField("min_healthy_count")
        return managed.min_healthy_count if is_given else self.subject_count // 2

    @property
    def baseline_count(self) -> int:
        """In a generation."""
        return max(1, self.config.subjects.control_count)

    @property
    def candidate_count(self) -> int:
        """At once. If they all died together, enough subjects would still be healthy."""
        return max(1, self.subject_count - max(self.baseline_count, self.min_healthy_count))

    @property
    def changeable_count(self) -> int:
        """Those that aren't controls. They come first."""
        return self.subject_count - self.config.subjects.control_count


def restarts_whole_group(config: PipelineConfig) -> bool:
    """Tell whether the group has several subjects, and a restart command that names none."""
    command = config.managed.restart_command
    return config.subjects.count > 1 and bool(command) and not any(INDEX in a for a in command)
