"""Defines a comparison's two arms, and the margins by which each metric may change."""

from groningen.config.groups import is_server, resolve
from groningen.config.launches import with_launch
from groningen.scoring import metrics as m
from groningen.scoring.fitness import THROUGHPUT
from groningen.v1.config_pb2 import ArmConfig, PipelineConfig

BEFORE = "before"
AFTER = "after"
ARM_IDS = (BEFORE, AFTER)
# These are ceilings, as a comparison ends as soon as it is decided.
SHORT_BLOCK_COUNT = 30
_LONG_BLOCK_COUNT = 60

_OF_BATCH_JOBS = {THROUGHPUT: 0.05, m.CPU_TIME: 0.05, m.PEAK_MEMORY: 0.10}
_OF_SERVERS = {THROUGHPUT: 0.05, m.LATENCY: 0.10, m.ERROR_SHARE: 0.10, m.PEAK_MEMORY: 0.10}
# A log's figures for these depend on the collector and the heap, as well as on the program.
_OF_LIKE_JVMS = {m.ALLOCATION: 0.10, m.LIVE_SET: 0.20}


def default_block_count(given: PipelineConfig) -> int:
    """Return a comparison's ceiling, which is lower for a server or under a limit on trials."""
    has_server = any(is_server(group.config) for group in resolve(given))
    is_limited = given.budget.HasField("max_trial_count")
    return SHORT_BLOCK_COUNT if has_server or is_limited else _LONG_BLOCK_COUNT


def comparison_trial_count(block_count: int) -> int:
    """Return a comparison's maximum trial count: for each arm, one per block and one probe."""
    return len(ARM_IDS) * (1 + block_count)


def arm_of(snapshot: PipelineConfig, arm_id: str) -> ArmConfig:
    return snapshot.comparison.after if arm_id == AFTER else snapshot.comparison.before


def arm_snapshot(snapshot: PipelineConfig, arm_id: str) -> PipelineConfig:
    """Return a group's configuration with one compared arm's command, folder, JDK or image."""
    if not snapshot.HasField("comparison"):
        return snapshot
    config = with_launch(snapshot, arm_of(snapshot, arm_id))
    config.ClearField("comparison")
    return config


def distinct_arm_ids(snapshot: PipelineConfig) -> tuple[str, ...]:
    """Return both arms' ids, or only the first if the arms differ in nothing but their flags."""
    is_one_program = arm_snapshot(snapshot, BEFORE) == arm_snapshot(snapshot, AFTER)
    return ARM_IDS[:1] if is_one_program else ARM_IDS


def format_arm(snapshot: PipelineConfig, arm_id: str) -> str:
    label = arm_of(snapshot, arm_id).label
    return f"the {arm_id} arm" + (label and f" ({label})")


def margins_of(snapshot: PipelineConfig, have_like_jvms: bool) -> dict[str, float]:
    """Return the relative change that a comparison allows in each metric, by name.

    A server's throughput metric must already have been chosen.
    """
    defaults = _OF_SERVERS if snapshot.HasField("server") else _OF_BATCH_JOBS
    stands_for = {THROUGHPUT: snapshot.scoring.throughput_metric}
    margins: dict[str, float | None] = {}
    for name, margin in (defaults | (_OF_LIKE_JVMS if have_like_jvms else {})).items():
        margins[stands_for.get(name, name)] = margin
    for each in snapshot.comparison.margins:
        given = each.max_change if each.HasField("max_change") else None
        margins[stands_for.get(each.metric, each.metric)] = given
    return {name: margin for name, margin in margins.items() if margin is not None}
