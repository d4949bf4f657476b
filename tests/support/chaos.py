"""Kills and freezes every service and Redis at random, while real JVMs are being tuned."""

import asyncio
import collections
import contextlib
import functools
import random
import shlex
import signal
import socket
import subprocess
from dataclasses import dataclass, field

from groningen.client import AsyncClient
from groningen.jvm.flags import HEAP
from groningen.services.generator.catalogue import CATALOGUE
from groningen.store.leases import LEASE_SECONDS
from groningen.v1 import pipeline_pb2 as pb
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.trial_pb2 import INVALID_REASON_LOST
from tests.support.processes import Servers, running_in, write_script
from tests.support.redis_server import RedisServer
from tests.support.site import ADMIN_TOKEN, listed

_ONCE_A_TRIAL = (pb.EVENT_KIND_TRIAL_STARTED, pb.EVENT_KIND_TRIAL_ENDED, pb.EVENT_KIND_TRIAL_JUDGED)
# A freeze this long outlasts leases and heartbeats.
_LONG_FREEZE_SECONDS = LEASE_SECONDS + 3


@dataclass
class Report:
    faults: collections.Counter = field(default_factory=collections.Counter)
    pipeline_count: int = 0
    trial_count: int = 0
    rerun_count: int = 0
    problems: list = field(default_factory=list)


class _Part:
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

    async def suffer(self, freeze_seconds):
        if not freeze_seconds:
            self.process.kill()
            self.process.wait()
            return
        self.is_frozen = True
        self.process.send_signal(signal.SIGSTOP)
        try:
            await asyncio.sleep(freeze_seconds)
        finally:
            self.process.send_signal(signal.SIGCONT)
            self.is_frozen = False


def _free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def _parts(servers, redis, folder, consoles):
    def service(name, *options):
        return _Part(lambda: servers.start(name, *options), lambda p: "Serving" in servers.log(p))

    def start_redis():
        if redis.process.poll() is not None:
            redis.start()
        return redis.process

    return {
        "redis": _Part(start_redis, lambda _: redis.answers()),
        "executor": service("executor", "--driver", "command", "--folder", folder),
        **{f"console {n}": service("console", "--listen", a) for n, a in enumerate(consoles, 1)},
        **{f"extractor {n}": service("extractor") for n in (1, 2)},
        **{name: service(name) for name in ("hypothesizer", "generator", "validator")},
    }


@functools.cache
def _other_flags(java):
    command = [java, "-XX:+UnlockExperimentalVMOptions", "-XX:+PrintFlagsFinal", "-version"]
    words = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    return [name for name in CATALOGUE if name in words and name not in (HEAP, "InitialHeapSize")]


def _config(folder, java_command):
    """Every candidate is sound, so any that is blamed is blamed for a fault of ours."""
    folder.mkdir()
    script = write_script(folder / "start.sh", f"echo >> starts\nexec {shlex.join(java_command)}")
    kept = [{"name": name, "keep": True} for name in _other_flags(java_command[0])]
    heap = {"name": HEAP, "range": {"low": "32m", "high": "64m"}}
    return PipelineConfig(
        id=folder.name,
        command={
            "args": [script],
            "working_directory": str(folder),
            "deadline": {"seconds": 300},
            "jvm_start_timeout": {"seconds": 300},
        },
        search_space={
            "collectors": ["COLLECTOR_SERIAL", "COLLECTOR_PARALLEL"],
            "flags": [heap, {"name": "Xms", "pin": "16m"}, *kept],
        },
        scoring={"goal": "GOAL_FOOTPRINT", "guardrails": [{"metric": "wall_time"}]},
        search={"seed": 1},
        budget={"max_trial_count": 20},
    )


async def _tune_and_check(client, folder, java_command, report):
    pipeline = await client.create_pipeline(_config(folder, java_command))
    seen, acknowledged = [], {}
    async for event in client.events(pipeline.id):
        seen.append(event)
        if event.kind == pb.EVENT_KIND_TRIAL_JUDGED:
            trials = await listed(client.trials(pipeline.id))
            acknowledged[event.trial_number] = trials[event.trial_number - 1]
    pipeline = await client.get_pipeline(pipeline.id)
    trials = await listed(client.trials(pipeline.id))
    counted = [each for each in trials if each.validity.reason != INVALID_REASON_LOST]
    counts = collections.Counter((e.kind, e.trial_number) for e in seen if e.kind in _ONCE_A_TRIAL)
    places = collections.Counter((each.block_number, each.block_position) for each in counted)
    checks = {
        f"no verdict: {pipeline.groups[0].failure}": pipeline.state != pb.PIPELINE_STATE_FINISHED,
        "the event log changed": seen != await listed(client.events(pipeline.id)),
        "an acknowledged trial changed": list(acknowledged.values()) != trials,
        "an event of a trial is doubled": max(counts.values()) > 1,
        "a place in a block counts twice": max(places.values()) > 1,
        "the verdict miscounts": pipeline.groups[0].verdict.tested.trial_count != len(counted),
        "a trial ran twice": len((folder / "starts").read_text()) > len(trials),
        "a JVM is left": running_in(folder),
    }
    for trial in counted:
        checks[f"trial {trial.number} is blamed: {trial.validity}"] = not trial.validity.valid
        for run, summary in trial.gc_summaries.items():
            events = await listed(client.gc_events(pipeline.id, trial.number, run))
            pause_count = sum(each.kind in ("young", "full") for each in events)
            checks[f"trial {trial.number} lost or doubled pauses"] = (
                pause_count != summary.pause_count
            )
    report.problems += [f"{pipeline.id}: {problem}" for problem, found in checks.items() if found]
    report.pipeline_count += 1
    report.trial_count += len(trials)
    report.rerun_count += len(trials) - len(counted)


async def _torment(parts, rng, fault_count, pause_seconds, long_freeze_share, report):
    """Each part takes its turn, in random order."""
    names = [name for _ in range(fault_count) for name in rng.sample(list(parts), len(parts))]
    async with asyncio.TaskGroup() as faults:
        for name in names[:fault_count]:
            is_long = rng.random() < long_freeze_share
            seconds = _LONG_FREEZE_SECONDS if is_long else rng.choice([0, 0, rng.uniform(0.2, 4)])
            await asyncio.sleep(rng.uniform(0, 2 * pause_seconds))
            await _until_ready([parts[name]])
            report.faults["long freeze" if is_long else "freeze" if seconds else "kill"] += 1
            faults.create_task(parts[name].suffer(seconds))


async def _until_ready(parts):
    while not all(part.is_ready() for part in parts):
        await asyncio.sleep(0.05)


async def _supervise(parts):
    while True:
        for part in parts:
            part.revive()
        await asyncio.sleep(0.2)


async def run_chaos(folder, java_command, seed, fault_count, pause_seconds, long_freeze_share):
    """Two pipelines run at a time, one after another, until the faults are over."""
    report, consoles = Report(), [_free_address(), _free_address()]
    async with contextlib.AsyncExitStack() as stack:
        redis = stack.enter_context(RedisServer())
        servers = stack.enter_context(Servers(folder, redis.url, {"GRONINGEN_TOKEN": ADMIN_TOKEN}))
        parts = _parts(servers, redis, folder, consoles)
        stack.callback(asyncio.create_task(_supervise(parts.values())).cancel)
        await _until_ready(parts.values())
        client = await stack.enter_async_context(
            AsyncClient(",".join(consoles), ADMIN_TOKEN, None, 300)
        )

        async def keep_tuning(lane):
            number = 0
            while not (number and torment.done()):
                number += 1
                await _tune_and_check(client, folder / f"job-{lane}{number}", java_command, report)

        async with asyncio.TaskGroup() as tasks:
            faults = (random.Random(seed), fault_count, pause_seconds, long_freeze_share)
            torment = tasks.create_task(_torment(parts, *faults, report))
            for lane in "ab":
                tasks.create_task(keep_tuning(lane))
    for log in folder.glob("*.log"):
        if "Traceback" in log.read_text():
            report.problems.append(f"{log} has a traceback")
    return report
