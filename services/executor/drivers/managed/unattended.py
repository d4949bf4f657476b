"""Waits for a subject's turn to restart when no executor moves its deadline on.

    python -m groningen.services.executor.drivers.managed.unattended INDEX < RULES

Its launcher runs this, and restarts the JVM when it succeeds. It needs no service and no store.
"""

import asyncio
import random
import sys

from groningen.launcher.relay import print_notice
from groningen.services.executor.drivers.managed.canary import Canary
from groningen.services.executor.drivers.managed.turns import THE_GATE, Turns, retry_seconds
from groningen.services.executor.server.health import FATAL_FAILURE_COUNT
from groningen.v1.config_pb2 import PipelineConfig


async def await_turn(config: PipelineConfig, index: int) -> None:
    """Wait until the subject at `index` gets a restart permit, and leave that permit held."""
    canaries = [Canary(config, each) for each in range(config.subjects.count)]
    canary, turns, said = canaries[index], Turns(None, canaries), set()
    while True:
        for each in canaries:
            each.has_unproven_flags = each.runs_candidate and not each.is_proven
        await canary.probe()
        # Nobody watches a candidate now, so only a healthy baseline can wait for the hours.
        can_wait = not canary.runs_candidate and canary.failure_count < FATAL_FAILURE_COUNT
        if not (awaited := await turns.ask(canary, is_restoring=True, respects_hours=can_wait)):
            return
        # What a gate prints may be a secret.
        if (words := THE_GATE if awaited.startswith(THE_GATE) else awaited) not in said:
            said.add(words)
            print_notice(f"its trial is over, and it waits for {words}")
        # The pause is random, or two launchers that gave way to each other would do so again.
        await asyncio.sleep(retry_seconds(canary, awaited) * random.uniform(0.5, 1.5))


if __name__ == "__main__":
    asyncio.run(await_turn(PipelineConfig.FromString(sys.stdin.buffer.read()), int(sys.argv[1])))
