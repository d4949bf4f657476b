"""Decides how many servers of a block are alive at once and take turns under the load."""

import statistics

from groningen.arms import BASELINE
from groningen.config.groups import is_server, is_sized
from groningen.config.loads import load_targets
from groningen.config.syntax.placeholders import INDEX, PORT
from groningen.hotspot.flags import HEAP, merged_settings
from groningen.scoring.terms import SATURATED_SHARE
from groningen.services.console.conductor.overlap import may_overlap
from groningen.services.console.conductor.state import GroupState
from groningen.sizes import parse_size
from groningen.v1.trial_pb2 import PURPOSE_PROBE, Block, Window

# A search can be cut short only between one set of servers and the next.
_MAX_ALIVE_COUNT = 6
_MEMORY_SHARE = 0.9
# A probe's server is cold, and takes at least this many times the CPU time for a request.
_COLD_COST = 2


def alive_count(state: GroupState, block: Block) -> int:
    """Return the most of a block's servers that take turns at a time, or 1 if they can't."""
    if block.purpose == PURPOSE_PROBE or not can_take_turns(state):
        return 1
    fitting = _MEMORY_SHARE * state.brief_profile.available_memory_bytes
    fitting //= max(_most_memory(state, each) for each in block.arm_ids)
    count, at_once = max(1, min(int(fitting), _MAX_ALIVE_COUNT)), warmup_count(state)
    # A server that was left to warm up alone would cost more time, and get warmer than the others.
    return min(count - count % at_once or count, len(block.arm_ids))


def can_take_turns(state: GroupState) -> bool:
    """Return whether two of the group's servers can be alive at once, each with its own load."""
    config = state.config
    if not is_server(config) or not config.command.args or is_sized(config):
        return False
    target = " ".join(load_targets(config.server))
    # The port after a fixed one may be taken, or the server may ignore the port that it is given.
    is_any_port = PORT in target and not config.server.first_port
    is_by_owner = config.command.overlap and (PORT in target or INDEX in target)
    has_one_subject = config.subjects.count == 1
    return has_one_subject and (is_any_port or is_by_owner) and may_overlap(state)


def warmup_count(state: GroupState) -> int:
    """Return how many servers can warm up at once.

    Their loads mustn't saturate the host, and the JIT of each needs about a core.
    """
    if not (windows := _latest_windows(state)):
        return 1
    busy = statistics.median(
        (each.cpu_seconds - each.compile_seconds + each.load_cpu_seconds) / each.seconds
        for each in windows
    )
    if all(each.purpose == PURPOSE_PROBE for each in state.trials if each.validity.valid):
        busy /= _COLD_COST
    cpu_count = state.brief_profile.cpu_count
    return max(1, int(cpu_count / max(1, busy / SATURATED_SHARE)))


def _latest_windows(state: GroupState) -> list[Window]:
    """Return the windows of the warm servers with no flags of ours, or else those of the probes."""
    plain = [
        each
        for each in state.trials
        if each.validity.valid and each.execution.window.seconds
        if each.arm_id == BASELINE or not state.arms[each.arm_id].HasField("candidate")
    ]
    warm = [each for each in plain if each.purpose != PURPOSE_PROBE]
    return [each.execution.window for each in warm or plain]


def _most_memory(state: GroupState, arm_id: str) -> int:
    """Return an arm's whole heap, plus the most that a probe used, which bounds the rest."""
    probes = [each.execution for each in state.trials if each.purpose == PURPOSE_PROBE]
    own = state.profile.flags[HEAP].value if state.profile else "0"
    others = (run.effective_flags.get(HEAP, "0") for each in probes for run in each.runs)
    asked = parse_size(merged_settings(state.arms[arm_id].args.flags).get(HEAP, ""))
    heap = asked or max(int(each or 0) for each in (own, *others))
    return max(1, heap + max((each.peak_memory_bytes for each in probes), default=0))
