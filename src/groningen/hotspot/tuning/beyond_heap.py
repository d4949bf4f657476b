"""Predicts what the JIT's flags, a class archive and less malloc save, from a run's breakdown.

Like the cost model it is rough, and trials correct it.
"""

import math
from collections.abc import Callable

from groningen.arms import CLASS_ARCHIVE, Settings
from groningen.hotspot.flags import LAST_TIER
from groningen.hotspot.tuning.catalogue import CATALOGUE
from groningen.parameters.space import Space
from groningen.scoring import metrics as m
from groningen.v1.runtime_pb2 import Breakdown

_C2_THRESHOLD = "Tier4InvocationThreshold"
_TRIM_INTERVAL = "TrimNativeHeapInterval"
# The parameters whose effects are predicted here. A start sets at most one of each group.
_ALTERNATIVES = ((LAST_TIER, _C2_THRESHOLD), (CLASS_ARCHIVE,), (_TRIM_INTERVAL,))

# Without profiling for C2, this share of C1's work goes too.
_PROFILING_SHARE = 0.4
# Higher thresholds save this share of C2's work.
_THRESHOLD_SAVING = 0.5
# Warm code takes this much longer without C2, in logarithms. A run counts as all warm code if C2
# takes none of its CPU time, and as having none if C2 takes this share.
_WARM_LOSS, _COLD_SHARE = 0.5, 0.3
# With higher thresholds, a server's requests cost this much more after the usual warm-up.
_LATE_LOSS = 0.3
_SERVER_COSTS = (m.REQUEST_RATE, m.REQUEST_COST, m.CPU_LOAD)
# A job that keeps this share of the CPUs busy shares them with the compilers. The share of a saving
# in CPU time that shows in wall time is this for such a job, and this for another.
_BUSY_SHARE, _BUSY_EFFECT, _IDLE_EFFECT = 0.7, 0.75, 0.3
# An archive saves this share of the time that loading classes takes.
_ARCHIVE_SAVING = 0.6
# The shares of malloc's memory that C2's arenas take, and that trimming gives back.
_ARENA_SHARE, _TRIMMED_SHARE = 0.3, 0.3
_MAX_SAVING = 0.7
_MIN_SAVING = 0.03


def predictor(
    breakdown: Breakdown, metrics: m.Metrics, cpu_count: int
) -> Callable[[Settings], dict[str, float]]:
    """Return a function that gives the change in each metric's logarithm, given the baseline's."""
    cpu = breakdown.cpu_seconds or math.inf
    optimizing = breakdown.optimizing_compile_seconds / cpu
    quick = breakdown.quick_compile_seconds / cpu
    malloc = breakdown.malloc_bytes / metrics[m.PEAK_MEMORY]
    is_job = m.WALL_TIME in metrics
    elapsed = m.WALL_TIME if is_job else m.TIME_TO_READY
    is_busy = not is_job or metrics[m.CPU_TIME] > _BUSY_SHARE * cpu_count * metrics[m.WALL_TIME]
    effect = _BUSY_EFFECT if is_job and is_busy else _IDLE_EFFECT

    def compiling_less(share: float, loss: float, arenas: float) -> dict[str, float]:
        return {
            m.CPU_TIME: _less(share) + loss,
            elapsed: effect * _less(share) + loss,
            m.PEAK_MEMORY: _less(arenas * malloc),
        }

    loss = _WARM_LOSS * max(0.0, 1 - optimizing / _COLD_SHARE) * is_job
    quick_only = compiling_less(optimizing + _PROFILING_SHARE * quick, loss, _ARENA_SHARE)
    quick_only |= dict.fromkeys(_SERVER_COSTS, _WARM_LOSS)
    later = compiling_less(_THRESHOLD_SAVING * optimizing, 0, _THRESHOLD_SAVING * _ARENA_SHARE)
    later |= dict.fromkeys(_SERVER_COSTS, _LATE_LOSS)
    loading = _ARCHIVE_SAVING * breakdown.class_load_seconds
    archived = {n: _less(loading / metrics[n]) for n in (elapsed, m.CPU_TIME) if metrics.get(n)}

    def changes(settings: Settings) -> dict[str, float]:
        parts = [
            quick_only if settings.get(LAST_TIER) == 1 else {},
            later if settings.get(_C2_THRESHOLD) in CATALOGUE[_C2_THRESHOLD].values else {},
            archived if CLASS_ARCHIVE in settings else {},
            {m.PEAK_MEMORY: _less(_TRIMMED_SHARE * malloc)} if settings.get(_TRIM_INTERVAL) else {},
        ]
        return {name: sum(e.get(name, 0.0) for e in parts) for name in set[str]().union(*parts)}

    return changes


def promising(space: Space, changes: Callable[[Settings], m.Metrics]) -> list[Settings]:
    """Return each mix of the parameters that are predicted to save something, and the empty one."""
    mixes: list[Settings] = [{}]
    for names in _ALTERNATIVES:
        # A flag that the owner has bounded isn't the one whose effect is predicted.
        free = (each for each in space.parameters if each.name in names and not each.ruled)
        choices = ({each.name: each.values[-1]} for each in free)
        saving = [each for each in choices if min(changes(each).values(), default=0) < -_MIN_SAVING]
        mixes += [{**mix, **each} for mix in mixes for each in saving]
    return mixes


def _less(share: float) -> float:
    return math.log1p(-min(share, _MAX_SAVING))
