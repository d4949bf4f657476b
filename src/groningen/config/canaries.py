"""Divides a live group's subjects between candidates and the owner's own flags."""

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
        """Return how many subjects run the owner's flags in each generation of the search."""
        return max(1, self.config.subjects.control_count)

    @property
    def candidate_count(self) -> int:
        """Return how many candidates may run at once, leaving enough subjects if they all die."""
        return max(1, self.subject_count - max(self.baseline_count, self.min_healthy_count))

    @property
    def changeable_count(self) -> int:
        """Return how many subjects may be given other flags. They come before the controls."""
        return self.subject_count - self.config.subjects.control_count
