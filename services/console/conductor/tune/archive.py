"""Decides whether a class archive is worth a training run, and has the executor build it."""

from groningen.arms import BASELINE, CLASS_ARCHIVE
from groningen.config.groups import is_server
from groningen.reasons import make_reason
from groningen.rpc.services import EXECUTOR
from groningen.scoring.measuring import median_breakdown
from groningen.scoring.metrics import TIME_TO_READY, WALL_TIME
from groningen.services.console.conductor.actions import UpdateContext
from groningen.services.console.conductor.state import GroupState
from groningen.services.console.conductor.tune import history
from groningen.v1.executor_pb2 import DryRunRequest
from groningen.v1.jvm_pb2 import ExperimentArgs

# A call that may build an archive gets this long.
BUILD_SECONDS = 600
# An archive is one more file to ship, so loading classes must take this long, and this share.
_MIN_LOAD_SECONDS, _MIN_LOAD_SHARE = 0.15, 0.08


def needs_training(state: GroupState) -> bool:
    """Return whether the group should run its program once more, to list the classes it loads."""
    config, profile = state.config, state.brief_profile
    is_alone = not profile.other_jvm_count and profile.start_count == 1
    is_kept = any(rule.name == CLASS_ARCHIVE for rule in config.search_space.flags)
    has_trained = any(block.trains_archive for block in state.blocks)
    if has_trained or is_kept or not (profile.class_options and is_alone):
        return False
    if any(CLASS_ARCHIVE in each.parameters for each in config.search.candidates):
        return True
    only_confirms = config.search.confirm_only_block_count and config.search.candidates
    if only_confirms or (is_server(config) and not config.scoring.startup_weight):
        return False
    trials = history.calibration_trials(state)
    loading = median_breakdown([each.execution.breakdown for each in trials]).class_load_seconds
    metric = TIME_TO_READY if is_server(config) else WALL_TIME
    seconds = min(each[metric] for each in state.metrics_of(BASELINE))
    return loading >= max(_MIN_LOAD_SECONDS, _MIN_LOAD_SHARE * seconds)


async def build(context: UpdateContext) -> bool:
    """Have the executor build the archive for the owner's flags, and return whether it could."""
    state = context.state
    if not state.class_list.content:
        return False
    request = dry_run_request(state, ExperimentArgs(uses_class_archive=True))
    answer = await context.peers.call(
        EXECUTOR,
        lambda stub: stub.DryRun,
        request,
        replica=state.group.executor,
        timeout=BUILD_SECONDS,
    )
    if answer.rejection:
        context.notify(make_reason("NO_CLASS_ARCHIVE", cause=answer.rejection))
    return not answer.rejection


def dry_run_request(state: GroupState, args: ExperimentArgs) -> DryRunRequest:
    """Return all that an executor needs to know of an arm, outside a trial."""
    classes = state.class_list if args.uses_class_archive else None
    return DryRunRequest(
        profile=state.brief_profile, args=args, config=state.config, class_list=classes
    )
