"""Turns on the CPUs, with real processes."""

import asyncio
import os
import sys

import psutil

from groningen.processes.kept import Confinement, KeptProcess
from groningen.services.executor.cpu_turns import CpuTurns
from groningen.services.executor.drivers.command.idleness import IdleSampler
from groningen.services.executor.drivers.command.neighbours import NeighbourMeter
from tests.support.processes import running_in
from tests.support.waiting import eventually

SPIN = "import time\nwhile time.process_time() < 0.3: pass"


async def test_jobs_alternate_and_each_is_timed_only_in_its_turns(tmp_path):
    turns, args = CpuTurns(0.02), [sys.executable, "-S", "-c", SPIN]
    places = [turns.join(), turns.join()]

    async def run(place):
        process = await KeptProcess.start(args, cwd=tmp_path, suspended=True)
        place.enter(process)
        exited = await process.exit
        await place.finish()
        return exited

    started = asyncio.get_running_loop().time()
    exits = await asyncio.gather(*map(run, places))
    elapsed = asyncio.get_running_loop().time() - started
    assert [each.status for each in exits] == [0, 0]
    assert all(each.suspended_seconds > 0 for each in exits)
    assert all(each.wall_seconds + each.suspended_seconds < elapsed for each in exits)


async def test_a_whole_tree_is_suspended_and_is_continued_to_be_ended(tmp_path):
    script = "trap 'echo tidied; exit' TERM; setsid sleep 600 & sleep 600 & wait"
    process = await KeptProcess.start(["sh", "-c", script], cwd=tmp_path, grace_seconds=60)
    keeper = psutil.Process(process.keeper_pid)

    async def has_started():
        return [each.name() for each in keeper.children(recursive=True)].count("sleep") == 2

    async def is_suspended():
        return {each.status() for each in keeper.children(recursive=True)} == {"stopped"}

    await eventually(has_started)
    process.suspend()
    await eventually(is_suspended)
    exited = await process.end()
    assert (process.stdout.text, running_in(tmp_path)) == ("tidied\n", [])
    assert exited.suspended_seconds > 0


async def test_only_a_job_that_waits_behind_another_process_is_delayed(tmp_path):
    one_cpu = Confinement(cpus=[min(os.sched_getaffinity(0))])
    spinning = ["sh", "-c", "while :; do :; done"]
    hog, shares = await KeptProcess.start(spinning, cwd=tmp_path, confinement=one_cpu), []
    for args in ([sys.executable, "-S", "-c", SPIN], ["sleep", "0.3"]):
        process = await KeptProcess.start(args, cwd=tmp_path, confinement=one_cpu)
        (meter := NeighbourMeter(process.keeper_pid, one_cpu.cpus)).start()
        meter.resume()
        exited = await process.exit
        meter.suspend()
        meter.stop()
        shares.append(meter.delay_seconds(exited.cpu_seconds) / exited.wall_seconds)
    await hog.end()
    assert shares[0] > max(0.2, shares[1])


async def test_a_sleep_is_idle_and_work_is_not(tmp_path):
    shares = []
    for args in (["sh", "-c", "sleep 0.3; true"], [sys.executable, "-S", "-c", SPIN]):
        process = await KeptProcess.start(args, cwd=tmp_path)
        (sampler := IdleSampler(process.keeper_pid)).start()
        await process.exit
        sampler.stop()
        shares.append(sampler.share)
    assert shares[0] > 0.5 > shares[1]
