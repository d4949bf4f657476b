"""Noisy neighbours, with real processes."""

import os
import sys

from groningen.processes.kept import Confinement, KeptProcess
from groningen.services.executor.drivers.command.neighbours import NeighbourMeter

SPIN = "import time\nwhile time.process_time() < 0.3: pass"


async def test_only_a_job_that_waits_behind_another_process_is_delayed(tmp_path):
    one_cpu = Confinement(cpus=[min(os.sched_getaffinity(0))])
    spinning = ["sh", "-c", "while :; do :; done"]
    hog, shares = await KeptProcess.start(spinning, cwd=tmp_path, confinement=one_cpu), []
    for args in ([sys.executable, "-S", "-c", SPIN], ["sleep", "0.3"]):
        process = await KeptProcess.start(args, cwd=tmp_path, confinement=one_cpu)
        (meter := NeighbourMeter(process.keeper_pid, one_cpu.cpus)).start()
        exited = await process.exit
        meter.note_exit()
        meter.stop()
        shares.append(meter.delay_seconds(exited.cpu_seconds) / exited.wall_seconds)
    await hog.end()
    assert shares[0] > max(0.2, shares[1])
