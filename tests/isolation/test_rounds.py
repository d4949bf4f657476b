"""Allocation rounds on a fake host with cgroup v2, resctrl and two NUMA nodes."""

import os
import subprocess

import pytest

from groningen.allocation import Anomaly, Metric, Rdt
from groningen.errors import InputError
from groningen.services.executor.isolation import changes
from groningen.sizes import MIB
from tests.isolation.laid_out_host import put

WHOLE = ["L3:0=fffff;1=fffff", "MB:0=100;1=100"]


def folder_of(task):
    return task.confinement.group_files[0].parent


def text_of(task, name):
    return (folder_of(task) / name).read_text().strip()


async def test_a_sized_trial_gets_a_cgroup_beside_a_leaf_for_the_executor(host, open_loop, admit):
    loop = open_loop()
    assert await admit(loop, 1) is None
    assert host.writes == []
    task = await admit(loop, 2, cpu_count=1.5, memory_bytes=256 * MIB)
    assert folder_of(task).parent == host.own
    names = ("cpu.max", "memory.max", "memory.swap.max", "cpuset.cpus")
    assert [text_of(task, each) for each in names] == ["150000 100000", str(256 * MIB), "0", "3,11"]
    assert loop.allocations()[0].values == {
        "cpu_quota": "1.5 CPUs",
        "cpuset_cpus": "3,11",
        "cpuset_mems": "0-1",
        "memory_limit": "256 MiB",
    }
    (leaf,) = host.own.glob("*-executor/cgroup.procs")
    assert leaf.read_text().split() == [str(os.getpid())]
    await loop.release(task)
    await loop.close()
    assert list(host.own.glob("groningen-*")) == []
    assert (host.own / "cgroup.procs").read_text().split() == [str(os.getpid())]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"cgroup.procs": f"1\n{os.getpid()}"}, "also holds other processes, such as 1"),
        ({"cgroup.controllers": "memory pids"}, "has no cpu controller"),
    ],
)
def test_a_cgroup_that_isnt_delegated_is_left_alone(host, open_loop, files, cause):
    put(host.own, files)
    with pytest.raises(InputError, match=f"needs the privilege.*{cause}.*Delegate=yes"):
        open_loop("cores")
    assert host.writes == []


async def test_without_cpusets_cores_are_given_by_affinity(host, open_loop, admit):
    put(host.own, {"cgroup.controllers": "cpu memory pids"})
    task = await admit(open_loop(), 1, cpu_count=2)
    assert task.confinement.cpus == {3, 11}


@pytest.mark.parametrize(("reached", "limit"), [(1, 64 * MIB), (0, None)])
async def test_only_a_kill_at_its_own_limit_is_the_trials(open_loop, admit, reached, limit):
    loop = open_loop()
    task = await admit(loop, 1, memory_bytes=64 * MIB)
    put(folder_of(task), {"memory.events": f"max {reached}\noom {reached}\noom_kill 1"})
    await loop.release(task)
    assert task.fatal_limit_bytes == limit


@pytest.mark.parametrize(
    ("key", "value", "file", "text"),
    [
        ("cpu_quota", 0.25, "cpu.max", "400000 100000"),
        ("cpu_quota", 0.99, "cpu.max", "1584000 100000"),
        ("cpu_quota", 0, "cpu.max", "1000 100000"),
        ("cpu_shares", 2.048, "cpu.weight", "200"),
        ("cpu_shares", 0, "cpu.weight", "1"),
        ("cpuset_cpus", "5,4,6", "cpuset.cpus", "4-6"),
        ("cpuset_mems", "1", "cpuset.mems", "1"),
        ("memory_limit", 64 * MIB, "memory.max", str(64 * MIB)),
    ],
)
async def test_a_value_is_normalised_and_written_once(
    host, answer_with, admit, key, value, file, text
):
    loop, run = answer_with
    task, omitted = await admit(loop, 1), await admit(loop, 2)
    before = omitted.allocations
    assert await run({"p-1": {key: value}}) == ""
    assert text_of(task, file) == text
    host.writes.clear()
    await run({"p-1": {key: value}})
    assert (host.writes, omitted.allocations) == ([], before)


async def test_state_is_read_back_and_a_small_share_of_a_large_host_counts(answer_with, admit):
    loop, run = answer_with
    task = await admit(loop, 1, cpu_count=1)
    for cpus, text in ((1.01, "100000"), (1.5, "150000"), (16, "max")):
        await run({"p-1": {"cpu_quota": cpus / 16}})
        assert text_of(task, "cpu.max") == f"{text} 100000"
    put(folder_of(task), {"cpu.max": "200000 50000"})
    await run({})
    assert task.allocations["cpu_quota"] == 0.25


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        ({"cpu_quota": 1.5}, "cpu_quota: 1.5 is not from 0 to 1"),
        ({"cpu_quota": float("nan")}, "nan"),
        ({"cpu_shares": "many"}, "'many'"),
        ({"cpu_qouta": 1}, "did you mean cpu_quota?"),
        ({"cpuset_cpus": "3-1"}, "'3-1' is not a list"),
        ({"cpuset_cpus": "15-16"}, "'15-16' is not a part of 0-15"),
        ({"cpuset_cpus": ""}, "'' is not a part"),
        ({"cpuset_mems": "2"}, "'2' is not a part of 0-1"),
        ({"cpuset_memory_migrate": False}, "can't be False on cgroup v2"),
        ({"migrate_pages": 2}, "2 is not one of the nodes 0-1"),
        ({"memory_limit": 0}, "memory_limit: 0"),
        ({"rdt": Rdt(l3="L3:0=f0f")}, "f0f are not contiguous"),
        ({"rdt": Rdt(l3="L3:0=1fffff")}, "1fffff is not within fffff"),
        ({"rdt": Rdt(l3="L3:0=8")}, "8 has fewer than 2 bits"),
        ({"rdt": Rdt(l3="L3:2=ff")}, "no L3 domain 2"),
        ({"rdt": Rdt(l3="ff")}, "'ff' is not like L3:"),
        ({"rdt": Rdt(mb="MB:0=5")}, "5 is below the least, 10"),
        ({"rdt": Rdt(mb="MB:0=101")}, "101 is above 100"),
        ({"rdt": Rdt("../x")}, "'../x' is not a name"),
        ({"rdt": Rdt("shared", "L3:0=f0")}, "shared is given two values"),
        ({"cpu_shares": 3.072}, "can't write 300 to"),
        ({"rdt": Rdt(mb="MB:0=70")}, "can't write MB:0=70 to"),
    ],
)
async def test_an_invalid_round_changes_nothing(host, answer_with, admit, bad, named):
    loop, run = answer_with
    tasks = [await admit(loop, 1), await admit(loop, 2)]
    before = [each.allocations for each in tasks]
    host.refused = ("schemata", "MB:0=70") if "rdt" in bad else ("cpu.weight", "300")
    good = {"cpu_quota": 0.5, "memory_limit": 64 * MIB, "rdt": Rdt("shared", "L3:0=ff")}
    assert named in await run({"p-1": good, "p-2": bad}, [Anomaly("p-1", "noise")])
    assert tasks[0].disturbance == ""
    assert await run({}) == ""
    assert ([each.allocations for each in tasks], host.rdt_groups()) == (before, {})


async def test_rdt_groups_are_shared_and_limited_by_closids(host, answer_with, admit):
    loop, run = answer_with
    put(host.resctrl / "database", {"schemata": "\n".join(WHOLE)})
    tasks = [await admit(loop, number) for number in (1, 2, 3)]
    put(folder_of(tasks[0]), {"cgroup.threads": "71\n72"})
    assert "CLOSids for 2" in await run({each.id: {"rdt": Rdt()} for each in tasks})

    asked = {"p-1": Rdt("pair", l3="L3:1=ff0"), "p-2": Rdt("pair"), "p-3": Rdt(mb="MB:0=21")}
    await run({task_id: {"rdt": rdt} for task_id, rdt in asked.items()})
    await run({"p-2": {"rdt": Rdt("pair", mb="MB:1=50")}})
    assert host.rdt_groups() == {
        "pair": ["L3:0=fffff;1=ff0", "MB:0=100;1=50"],
        "p-3": [WHOLE[0], "MB:0=30;1=100"],
    }
    assert set(next(host.resctrl.glob("*-pair/tasks")).read_text().split()) == {"71", "72"}
    labels = {"task_id": "p-1", "group_name": "pair", "domain_id": "1"}
    assert (8, labels | {"allocation_type": "rdt_l3"}) in loop.allocation_readings()
    for task, left in zip(tasks, (["p-3", "pair"], ["p-3"], []), strict=True):
        await loop.release(task)
        assert sorted(host.rdt_groups()) == left
    assert (host.resctrl / "database").exists()


async def test_rdt_defaults_hold_until_the_end_and_a_bad_one_is_named(host, open_loop):
    with pytest.raises(InputError, match=r"--default-rdt-l3: L3:0=f5: .* not contiguous"):
        open_loop(default_rdt_l3="L3:0=f5", default_rdt_mb="MB:0=50")
    assert host.writes == []
    loop = open_loop(default_rdt_l3="L3:0=ff", default_rdt_mb="MB:1=50")
    assert (host.resctrl / "schemata").read_text().split() == ["L3:0=ff;1=fffff", "MB:0=100;1=50"]
    await loop.close()
    assert (host.resctrl / "schemata").read_text().split() == WHOLE


async def test_a_mask_may_have_gaps_where_the_kernel_allows_them(host, open_loop):
    put(host.resctrl / "info", {"L3/sparse_masks": 1})
    with pytest.raises(InputError, match="f1 has fewer than 2 bits in its lowest run"):
        open_loop(default_rdt_l3="L3:0=f1")
    open_loop(default_rdt_l3="L3:0=f0f")
    assert "L3:0=f0f;1=fffff" in (host.resctrl / "schemata").read_text()


async def test_pages_are_moved_to_the_second_node(answer_with, admit, monkeypatch):
    moves = []
    monkeypatch.setattr(changes, "migrate_pages", lambda *args: moves.append(args))
    loop, run = answer_with
    put(folder_of(await admit(loop, 1)), {"cgroup.procs": 71})
    await run({"p-1": {"migrate_pages": 1}})
    assert moves == [([71], {0, 1}, 1)]


async def test_an_anomaly_stays_unless_it_is_provisional(answer_with, admit):
    loop, run = answer_with
    tasks = [await admit(loop, 1), await admit(loop, 2)]
    anomalies = [Anomaly("p-1", "noise"), Anomaly("p-2", "hum", is_provisional=True)]
    await run({}, anomalies, [Metric("heat", 3, {"socket": "0"})])
    assert [each.anomaly for each in loop.allocations()] == ["noise", "hum"]
    assert loop.allocator_readings() == [(3, {"name": "heat", "socket": "0"})]
    await run({})
    assert [each.disturbance for each in tasks] == ["noise", ""]


async def test_only_the_groups_of_an_ended_executor_are_removed(host, open_loop, admit):
    with subprocess.Popen(["true"]) as ended:
        pass
    live = await admit(open_loop(), 1, cpu_count=1)
    for parent in (host.own, host.resctrl):
        (parent / f"groningen-{ended.pid}-1-1").mkdir()
    open_loop()
    assert list(host.root.rglob(f"groningen-{ended.pid}-*")) == []
    assert folder_of(live).exists()
