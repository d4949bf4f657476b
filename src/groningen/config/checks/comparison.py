"""Checks a comparison's arms and margins."""

from groningen.config.checks.flags import check_flags
from groningen.config.checks.metrics import check_metric
from groningen.config.checks.violations import Violations
from groningen.config.comparisons import ARM_IDS, arm_of, margins_of
from groningen.config.drivers import driver_of
from groningen.config.launches import check_launch, launch_in
from groningen.scoring.fitness import THROUGHPUT
from groningen.scoring.metrics import GC_METRICS
from groningen.stats.power import MAX_BLOCK_COUNT, MIN_BLOCK_COUNT
from groningen.v1.config_pb2 import ArmConfig, PipelineConfig

_MAX_LABEL_LENGTH = 100


def check_comparison(snapshot: PipelineConfig, found: Violations) -> None:
    """Add the mistakes in one group's comparison to `found`."""
    comparison, search = snapshot.comparison, snapshot.search
    for arm_id in ARM_IDS:
        _check_arm(f"comparison.{arm_id}", arm_of(snapshot, arm_id), snapshot, found)
    count, what = comparison.block_count, "the number of blocks"
    found.between("comparison.block_count", what, count, MIN_BLOCK_COUNT, MAX_BLOCK_COUNT)
    names = (each.metric for each in comparison.margins)
    found.once_each("comparison.margins[{}].metric", "has more than one margin", names)
    for index, margin in enumerate(comparison.margins):
        path = f"comparison.margins[{index}]"
        if margin.metric != THROUGHPUT:
            check_metric(f"{path}.metric", margin.metric, snapshot, found, GC_METRICS)
        if margin.HasField("max_change"):
            what = f"the margin of {margin.metric} in %"
            found.between(f"{path}.max_change", what, 100 * margin.max_change, 0.1, 1000)
    if not margins_of(snapshot, have_like_jvms=True):
        found.add("comparison.margins", "at least one metric must have a margin")
    if search.candidates or search.warm_start_pipeline_id or search.confirm_only_block_count:
        found.add("search", "a comparison has no search; give flags to its arms")
    if snapshot.sync.mode:
        found.add("sync", "a comparison has no generations to pace")


def _check_arm(path: str, arm: ArmConfig, snapshot: PipelineConfig, found: Violations) -> None:
    check_launch(path, arm, snapshot, found)
    if len(arm.label) > _MAX_LABEL_LENGTH or not arm.label.isprintable():
        found.add(f"{path}.label", f"a label has up to {_MAX_LABEL_LENGTH} printable characters")
    args = arm.args or launch_in(snapshot).args
    if "args" in driver_of(snapshot).launch_fields and not "".join(args[:1]):
        found.add(f"{path}.args", "there is no command, here or in the group")
    if arm.flags:
        check_flags(f"{path}.flags", arm.flags, found)
