"""The built-in allocator, on a fake /proc and /sys."""

import pytest

from groningen.allocation import Measurements, TaskData
from groningen.services.executor.isolation.cores import disturbance_of
from tests.isolation.laid_out_host import put


def cpus_of(*tasks):
    return [each.allocations["cpuset_cpus"] for each in tasks]


async def test_tasks_get_whole_cores_on_one_node(open_loop, admit):
    loop = open_loop()
    tasks = [await admit(loop, n, cpu_count=count) for n, count in enumerate((4, 1, 6, 0.5, 2))]
    assert cpus_of(*tasks) == ["2-3,10-11", "1", "5-7,13-15", "4", "0,8"]


async def test_cores_are_shared_only_while_they_are_short(open_loop, admit):
    loop = open_loop(cores={1, 2})
    first, second, third = [await admit(loop, n, cpu_count=0.5) for n in range(3)]
    assert cpus_of(first, second, third) == ["2", "1", "2"]
    await loop.release(second)
    assert cpus_of(first, third) == ["2", "1"]


async def test_a_short_trial_gets_a_last_look_and_its_rerun_other_cores(host, open_loop, admit):
    loop = open_loop()
    task = await admit(loop, 1, cpu_count=1)
    host.count_ticks(busy=100_000)
    await loop.release(task)
    assert task.disturbance.startswith("other processes used its CPUs (3)")
    assert cpus_of(await admit(loop, 2, cpu_count=1)) == ["2"]


@pytest.mark.parametrize(
    ("own", "outer", "steal", "sign"),
    [
        ({"cpu.pressure": "some total=900000000\nfull total=0"}, {}, 0, ""),
        ({"cpu.pressure": "full total=900000000"}, {}, 0, "it waited for its CPUs"),
        ({"memory.pressure": "full total=900000000"}, {}, 0, "it waited for memory"),
        ({}, {"cpu.stat": "throttled_usec 900000000"}, 0, "the executor's own CPU quota"),
        ({}, {}, 100_000, "the hypervisor"),
    ],
)
async def test_each_sign_is_read(host, open_loop, admit, own, outer, steal, sign):
    loop = open_loop()
    task = await admit(loop, 1, cpu_count=1)
    put(task.confinement.group_files[0].parent, own)
    put(host.own, outer)
    host.count_ticks(steal=steal)
    await loop.release(task)
    assert task.disturbance.startswith(sign) if sign else not task.disturbance


@pytest.mark.parametrize(
    "seen",
    [
        Measurements(10, cpu_stall_seconds=5, throttled_seconds=5),
        Measurements(10, cpu_stall_seconds=4, foreign_cpu_seconds=4, overhead_cpu_seconds=4),
        Measurements(10, memory_stall_seconds=5, has_reached_memory_limit=True),
        Measurements(10, cpu_stall_seconds=0.5, steal_seconds=0.5, foreign_cpu_seconds=1),
        Measurements(0.1, cpu_stall_seconds=0.05, foreign_cpu_seconds=0.05),
    ],
    ids=["its quota", "its load", "its memory limit", "a little of each", "a few ticks"],
)
def test_what_is_no_disturbance(seen):
    assert disturbance_of(TaskData("p", 1, 1, 0, "ended", seen, {"cpuset_cpus": "1"})) == ""
