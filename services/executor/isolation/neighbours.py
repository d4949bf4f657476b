from groningen.allocation import TaskData
from groningen.processes.cpu_lists import parse_list

_LOST_SHARE = 0.1
# This threshold is higher, since other use of a task's CPUs needn't have delayed the task.
_FOREIGN_SHARE = 0.25
# The host counts CPU time in ticks, and a start has some overhead that isn't counted.
_MIN_SECONDS = 0.1


def disturbance_of(task: TaskData) -> str:
    """Describe how something else on the host slowed the task, or return "" if nothing did."""
    seen, cpus = task.measurements, task.allocations["cpuset_cpus"]
    cpu_count = len(parse_list(cpus))
    # A stall is time in which none of the task's threads ran, so it excludes their own contention.
    waited = seen.cpu_stall_seconds - seen.throttled_seconds - seen.overhead_cpu_seconds
    # Causes are listed before the stall that they lead to, since the first match is reported.
    signs = (
        (
            "the executor's own CPU quota throttled it",
            seen.outer_throttled_seconds / cpu_count,
            _LOST_SHARE,
        ),
        (
            f"other processes used its CPUs ({cpus})",
            (seen.foreign_cpu_seconds - seen.overhead_cpu_seconds) / cpu_count,
            _FOREIGN_SHARE,
        ),
        (f"the hypervisor took its CPUs ({cpus})", seen.steal_seconds / cpu_count, _LOST_SHARE),
        (f"it waited for its CPUs ({cpus}) behind other processes", waited, _LOST_SHARE),
        (
            "it waited for memory that the host was short of",
            0 if seen.has_reached_memory_limit else seen.memory_stall_seconds,
            _LOST_SHARE,
        ),
    )
    for words, seconds, share in signs:
        if seconds > max(_MIN_SECONDS, share * seen.seconds):
            return f"{words} for {min(1, seconds / seen.seconds):.0%} of its time"
    return ""
