"""How a live group's subjects are divided between candidates and the owner's flags."""

from dataclasses import dataclass

from groningen.config.drivers import driver_of
from groningen.v1.config_pb2 import PipelineConfig


@dataclass(frozen=True)
class Canaries:
    config: PipelineConfig
    subject_count: int

    @property
    def min_healthy_count(self) -> int:
        return driver_of(self.config).min_healthy_count(self.config, self.subject_count)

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
