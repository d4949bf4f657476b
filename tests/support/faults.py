"""Keeps services and Redis running as a supervisor would, and kills and freezes them at random."""

import asyncio
import signal
import socket
import time

from groningen.store.leases import LEASE_SECONDS
from tests.support.excuses import FREEZE, KILL

# A freeze this long outlasts leases and heartbeats.
_LONG_FREEZE_SECONDS = LEASE_SECONDS + 3


class Part:
    """A process that is started again whenever it has ended, as a supervisor would do."""

    def __init__(self, start, is_up):
        self._start, self._is_up = start, is_up
        self.process = start()
        self.is_frozen = False

    def is_ready(self):
        return not self.is_frozen and self.process.poll() is None and self._is_up(self.process)

    def revive(self):
        if self.process.poll() is not None:
            self.process = self._start()

    async def inject(self, fault, freeze_seconds):
        """Kill or freeze the process, and end the fault when the part serves again."""
        if fault.kind == KILL:
            self.process.kill()
            self.process.wait()
            await until_ready([self])
        else:
            await self._freeze(freeze_seconds)
        fault.end = time.time()

    async def _freeze(self, seconds):
        self.is_frozen = True
        self.process.send_signal(signal.SIGSTOP)
        try:
            await asyncio.sleep(seconds)
        finally:
            self.process.send_signal(signal.SIGCONT)
            self.is_frozen = False


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def service_part(servers, name, *options):
    return Part(lambda: servers.start(name, *options), lambda p: "Serving" in servers.log(p))


def redis_part(redis):
    def start():
        if redis.process.poll() is not None:
            redis.start()
        return redis.process

    return Part(start, lambda _: redis.answers())


async def inject_faults(parts, rng, fault_count, pause_seconds, long_freeze_share, report):
    """Inject the faults, giving each part its turn in random order."""
    names = [name for _ in range(fault_count) for name in rng.sample(list(parts), len(parts))]
    async with asyncio.TaskGroup() as faults:
        for name in names[:fault_count]:
            is_long = rng.random() < long_freeze_share
            seconds = _LONG_FREEZE_SECONDS if is_long else rng.choice([0, 0, rng.uniform(0.2, 4)])
            await asyncio.sleep(rng.uniform(0, 2 * pause_seconds))
            await until_ready([parts[name]])
            fault = report.begin_fault(name, FREEZE if seconds else KILL)
            faults.create_task(parts[name].inject(fault, seconds))


async def until_ready(parts):
    while not all(part.is_ready() for part in parts):
        await asyncio.sleep(0.05)


async def supervise(parts):
    while True:
        for part in parts:
            part.revive()
        await asyncio.sleep(0.2)
