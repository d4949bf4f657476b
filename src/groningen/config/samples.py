"""Decides which of a tuning's trials run its sample, a quicker command with a smaller input."""

from copy import deepcopy

from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.trial_pb2 import PURPOSE_CALIBRATION, PURPOSE_SEARCH, Purpose


def runs_sample(snapshot: PipelineConfig, purpose: Purpose.ValueType) -> bool:
    """Return whether trials of this purpose run the sample instead of the real command."""
    return bool(snapshot.command.sample_args) and purpose in (PURPOSE_CALIBRATION, PURPOSE_SEARCH)


def as_sample(snapshot: PipelineConfig) -> PipelineConfig:
    """Return a copy of the configuration that runs the sample.

    The owner's check is left out, as it expects the result of the real input.
    """
    config = deepcopy(snapshot)
    config.command.args[:] = snapshot.command.sample_args
    config.command.ClearField("check_command")
    return config
