"""Kills one of several real consoles or executors, and times how long its work takes to resume."""

import asyncio
import collections
import contextlib
import secrets
import time

from groningen.client import AsyncClient
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.pipeline_pb2 import PIPELINE_STATE_FINISHED
from groningen.v1.trial_pb2 import PURPOSE_CONFIRMATION
from tests.support.processes import Servers, running_in
from tests.support.site import ADMIN_TOKEN, listed
from tests.support.waiting import eventually


class Grid(contextlib.AsyncExitStack):
    """Two consoles, and an executor in each of the clusters east and west."""

    def __init__(self, folder, redis_url, java_command):
        super().__init__()
        self._folder, self._command = folder, java_command
        self._jobs = folder / "jobs"
        self._servers = self.enter_context(
            Servers(folder, redis_url, {"GRONINGEN_TOKEN": ADMIN_TOKEN})
        )
        self._consoles = {}

    async def start(self):
        self._jobs.mkdir()
        allowed = ("--driver", "command", "--folder", self._jobs)
        self._executors = {
            name: self._servers.start("executor", "--cluster", name, "--state", name, *allowed)
            for name in ("east", "west")
        }
        others = self._servers.start("hypothesizer generator extractor validator")
        await asyncio.gather(self.add_console(), self.add_console())
        for each in (others, *self._executors.values()):
            await asyncio.to_thread(self._servers.address, each)

    async def add_console(self):
        process = self._servers.start("console", "--port", 0)
        self._consoles[await asyncio.to_thread(self._servers.address, process)] = process

    async def kill_scheduler(self):
        """Kill east's scheduler. Return the seconds until a block queued there has a host."""
        async with AsyncClient(",".join(self._consoles), ADMIN_TOKEN) as client:

            async def holder():
                addresses = {each.name: each.address for each in await listed(client.replicas())}
                east = [e for e in (await client.get_fleet()).clusters if e.name == "east"]
                address = east and addresses.get(east[0].scheduler)
                return address in self._consoles and address if east else None

            address = await eventually(holder)
        self._consoles.pop(address).kill()
        killed_at = time.monotonic()
        async with AsyncClient(",".join(self._consoles), ADMIN_TOKEN) as client:
            pipeline = await client.create_pipeline(self._config())

            async def is_placed():
                return any(each.blocks for each in (await client.get_fleet("east")).hosts)

            await eventually(is_placed)
            seconds = time.monotonic() - killed_at
            await client.delete_pipeline(pipeline.id, force=True)
        return seconds

    async def kill_executor(self):
        """Kill an executor during confirmation. Return the seconds until a trial starts in west."""
        async with AsyncClient(",".join(self._consoles), ADMIN_TOKEN) as client:
            pipeline = await client.create_pipeline(self._config(other_clusters=["west"]))

            async def started(holds):
                trials = await listed(client.trials(pipeline.id))
                return next((t for t in trials if t.HasField("execution") and holds(t)), None)

            lost = await eventually(
                lambda: started(lambda t: t.purpose == PURPOSE_CONFIRMATION and t.block_position)
            )
            homes = {each.executor: each.cluster for each in (await client.get_fleet()).hosts}
            self._executors[homes[lost.execution.executor]].kill()
            killed_at = time.monotonic()

            def is_elsewhere(trial):
                is_later = trial.number > lost.number
                return is_later and trial.execution.executor != lost.execution.executor

            await eventually(lambda: started(is_elsewhere))
            seconds = time.monotonic() - killed_at
            pipeline = await client.wait(pipeline.id)
            trials = await listed(client.trials(pipeline.id))

        # By block, and then by executor: the places in it that were measured.
        places = collections.defaultdict(lambda: collections.defaultdict(list))
        for each in trials:
            if each.purpose == PURPOSE_CONFIRMATION and each.validity.valid:
                places[each.block_number][each.execution.executor].append(each.block_position)
        assert pipeline.state == PIPELINE_STATE_FINISHED
        assert all(list(each.values()).count([0, 1]) == 1 for each in places.values())
        assert pipeline.groups[0].verdict.block_count == len(places)
        assert not running_in(self._jobs)
        return seconds

    def _config(self, **placement):
        return PipelineConfig(
            clusters=[{"name": "east", "groups": [{"name": secrets.token_hex(4)}]}],
            command={"args": self._command, "working_directory": str(self._jobs)},
            placement=placement,
            scoring={"goal": "GOAL_FOOTPRINT", "guardrails": [{"metric": "wall_time"}]},
            search={
                "confirm_only_block_count": 6,
                "candidates": [{"flags": ["-XX:+UseSerialGC", "-Xmx64m"]}],
            },
        )
