"""The default allocator, which gives each task its own cores and reports noisy neighbours."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping

from groningen.allocation import Allocations, Anomaly, Answer, Metric, Platform, TaskData
from groningen.processes.cpu_lists import format_list, parse_list

# How much of each CPU is taken.
Loads = defaultdict[int, float]

_LOST_SHARE = 0.1
# This threshold is higher, since other use of a task's CPUs needn't have delayed the task.
_FOREIGN_SHARE = 0.25
# The host counts CPU time in ticks, and a start has some overhead that isn't counted.
_MIN_SECONDS = 0.1


class CoresAllocator:
    def __init__(self) -> None:
        # For each core, how recently a task was disturbed on it, so that a rerun avoids that core.
        self._disturbed_order: Counter[int] = Counter()

    def allocate(self, platform: Platform, tasks_data: Mapping[str, TaskData]) -> Answer:
        anomalies = []
        for task_id, task in tasks_data.items():
            if reason := disturbance_of(task):
                # The anomaly is provisional until the end, since the task's whole run decides.
                anomalies.append(Anomaly(task_id, reason, is_provisional=task.phase != "ended"))
                if task.phase == "ended":
                    latest = max(self._disturbed_order.values(), default=0) + 1
                    for cpu in _cpus_of(task).intersection(platform.cpus):
                        self._disturbed_order[platform.cpus[cpu].core] = latest

        held = {i: _cpus_of(task) for i, task in tasks_data.items() if task.phase == "running"}
        allocations = {}
        # If two tasks share a CPU, the newer one moves, since it has less to lose.
        for task_id, task in reversed(list(tasks_data.items())):
            own = held.pop(task_id, frozenset())
            others = _loads(held, tasks_data)
            if task.phase == "starting" or any(others[cpu] for cpu in own):
                best = self._choose(platform, math.ceil(task.cpu_count), others)
                if not own or not any(others[cpu] for cpu in best):
                    # Memory isn't pinned: it follows the CPUs, and a full node would kill the task.
                    own, allocations[task_id] = best, Allocations(cpuset_cpus=format_list(best))
            held[task_id] = own
        free = set(platform.cpus).difference(*held.values())
        return allocations, anomalies, [Metric("free_cpus", len(free))]

    def _choose(self, platform: Platform, count: int, loads: Loads) -> frozenset[int]:
        cpus, core_loads = platform.cpus, Loads(float)
        for number, cpu in cpus.items():
            core_loads[cpu.core] += loads[number]

        def preference(number: int) -> tuple[float, ...]:
            core = cpus[number].core
            # Prefer high core numbers, since the lowest CPUs get most interrupts.
            return loads[number], core_loads[core], self._disturbed_order[core], -core, number

        def cost(choice: list[int]) -> tuple[float, ...]:
            return (
                sum(loads[n] for n in choice),
                len({cpus[n].node for n in choice}),
                sum(core_loads[cpus[n].core] for n in choice),
                max(self._disturbed_order[cpus[n].core] for n in choice),
            )

        ranked = sorted(cpus, key=preference)
        nodes = [
            [n for n in ranked if cpus[n].node == node] for node in {c.node for c in cpus.values()}
        ]
        # Prefer the fullest node that has room, which leaves the others to larger tasks.
        nodes.sort(key=lambda members: sum(not loads[n] for n in members))
        choices = [members[:count] for members in nodes if len(members) >= count]
        return frozenset(min([*choices, ranked[:count]], key=cost))


def _cpus_of(task: TaskData) -> frozenset[int]:
    return parse_list(task.allocations["cpuset_cpus"])


def _loads(held: Mapping[str, frozenset[int]], tasks: Mapping[str, TaskData]) -> Loads:
    loads = Loads(float)
    for task_id, cpus in held.items():
        for cpu in cpus:
            loads[cpu] += tasks[task_id].cpu_count / len(cpus)
    return loads


def disturbance_of(task: TaskData) -> str:
    """Describe how something else on the host slowed the task, or return "" if nothing did."""
    seen, cpus = task.measurements, task.allocations["cpuset_cpus"]
    cpu_count = len(parse_list(cpus))
    # A stall is time in which none of the task's threads ran, so it excludes their own contention.
    waited = seen.cpu_stall_seconds - seen.throttled_seconds - seen.overhead_cpu_seconds
    foreign = (seen.foreign_cpu_seconds - seen.overhead_cpu_seconds) / cpu_count
    throttled = seen.outer_throttled_seconds / cpu_count
    memory_stall = 0 if seen.has_reached_memory_limit else seen.memory_stall_seconds
    # Causes are listed before the stall that they lead to, since the first match is reported.
    signs = (
        ("the executor's own CPU quota throttled it", throttled, _LOST_SHARE),
        (f"other processes used its CPUs ({cpus})", foreign, _FOREIGN_SHARE),
        (f"the hypervisor took its CPUs ({cpus})", seen.steal_seconds / cpu_count, _LOST_SHARE),
        (f"it waited for its CPUs ({cpus}) behind other processes", waited, _LOST_SHARE),
        ("it waited for memory that the host was short of", memory_stall, _LOST_SHARE),
    )
    for words, seconds, share in signs:
        if seconds > max(_MIN_SECONDS, share * seen.seconds):
            return f"{words} for {min(1, seconds / seen.seconds):.0%} of its time"
    return ""
