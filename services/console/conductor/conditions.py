"""Collects the conditions under which a verdict of any kind was measured."""

import statistics

from groningen.arms import BASELINE
from groningen.config.drivers import driver_of
from groningen.config.groups import is_server
from groningen.services.console.conductor.state import GroupState
from groningen.v1.verdict_pb2 import Tested


def conditions(state: GroupState) -> Tested:
    assert state.profile is not None
    tested = Tested(
        cpu_count=state.profile.cpu_count,
        available_memory_bytes=state.profile.available_memory_bytes,
        trial_count=state.spent_trial_count,
        duration=state.group.progress.elapsed,
        seed=state.config.search.seed,
        scoring=state.config.scoring,
        disturbed_trial_count=sum(bool(t.execution.disturbance) for t in state.measured_trials()),
        cpu_limit_cores=state.config.placement.cpu_count,
        memory_limit_bytes=state.config.placement.memory_bytes,
        prepare_command=state.config.command.prepare_command,
        check_command=state.config.command.check_command,
        stdin_file=state.config.command.stdin_file,
        injection=state.profile.injection,
        option_variables=state.profile.option_variables,
        settings_directory=driver_of(state.config).settings_directory(state.config),
        container=state.profile.container if state.profile.HasField("container") else None,
    )
    if is_server(state.config):
        trials = list(state.measured_trials())
        own = [each for each in trials if each.arm_id == BASELINE] or trials
        tested.server.CopyFrom(state.config.server)
        if windows := [each.execution.window for each in own]:
            tested.warmup_seconds = statistics.median(each.warmup_seconds for each in windows)
            tested.window_seconds = statistics.median(each.seconds for each in windows)
    return tested
