"""The default allocator, which gives each task its own cores and reports noisy neighbours."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping

from groningen.allocation import Allocations, Anomaly, Answer, Metric, Platform, TaskData
from groningen.processes.cpu_lists import format_list, parse_list
from groningen.services.executor.isolation.neighbours import disturbance_of

# How much of each CPU is taken.
Loads = defaultdict[int, float]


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
