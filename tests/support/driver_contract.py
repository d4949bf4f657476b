"""Tests that every driver must pass, on real JVMs.

An importing module supplies the `rig` fixture.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest

from groningen.config.defaults import with_defaults
from groningen.config.groups import resolve
from groningen.errors import InputError
from groningen.gclog import LogParser
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.executor_pb2 import DryRunRequest, RestoreSubjectsRequest, TrialSpec
from groningen.v1.jvm_pb2 import ExperimentArgs, JvmProfile
from groningen.v1.trial_pb2 import Trial
from tests.support.canaries import OWN_FLAGS, get
from tests.support.waiting import eventually

FLAGS = ["-Xmx40m", "-XX:NewRatio=5"]
PROFILE = JvmProfile(main="Server", start_count=1, unified_logging=True)


@dataclass
class Rig:
    """A driver under test, and the configuration of a one-server group for it."""

    # Takes the folders or namespaces that it is confined to.
    make_driver: Callable
    config: PipelineConfig
    port: int
    # Where the driver keeps a trial's files.
    folder: Path

    def __post_init__(self):
        self.config = resolve(with_defaults(self.config))[0].config
        self.driver = self.make_driver(None)

    def get(self, path):
        return get(self.port, path)

    def flags(self):
        return (self.get("/flags") or "").split()

    def is_ours_gone(self):
        return self.flags() in ([], OWN_FLAGS)

    async def start(self, flags=FLAGS, profile=PROFILE, **args):
        request = TrialSpec(
            trial=Trial(pipeline_id="p", number=1, arm_id="candidate"),
            config=self.config,
            args=ExperimentArgs(flags=flags, **args),
            profile=profile,
        )
        return await self.driver.start(request, lambda activity, is_notable: None)

    async def serving(self, flags=FLAGS, profile=PROFILE):
        subject = await self.start(flags, profile)

        async def is_up():
            seen, sighting = await asyncio.to_thread(self.flags), subject.observe()
            is_started = seen and set(flags) <= set(seen)
            return is_started and sighting.runs and sighting.usage.memory_bytes

        await eventually(is_up)
        await subject.finish_restart()
        return subject

    async def assert_restored(self):
        async def lists_none():
            return not await self.driver.restore(RestoreSubjectsRequest(config=self.config))

        await eventually(lists_none)
        assert self.is_ours_gone()
        assert [each for each in self.folder.iterdir() if each.suffix != ".status"] == []


class DriverContract:
    async def test_a_subject_runs_on_its_flags_is_watched_and_is_restored(self, rig):
        assert await rig.driver.check(rig.config) == 1
        confined = rig.make_driver([rig.folder / "elsewhere"])
        with pytest.raises(InputError, match="outside the"):
            await confined.check(rig.config)
        await confined.close()

        subject = await rig.serving()
        for _ in range(300):
            rig.get("/work")
        await subject.catch_up()
        sighting = subject.observe()
        (run,) = sighting.runs
        assert (run.tuned, sighting.restart_count) == (True, 0)
        assert sighting.usage.uptime_seconds > 0
        assert not await subject.wait(0)
        parser = LogParser()
        parser.feed(subject.gc_log(run.number).read_bytes())
        assert parser.summary().pause_count > 0

        for _ in range(2):
            await subject.restore()
            assert FLAGS[0] not in rig.flags()
        (run,) = subject.collect().runs
        assert run.effective_flags["NewRatio"] == "5"
        assert run.effective_flags["MaxHeapSize"] == str(40 << 20)
        subject.discard()
        await rig.assert_restored()

    async def test_a_probe_shows_the_jvm_and_closing_leaves_nothing_on_our_flags(self, rig):
        subject = await rig.serving([], profile=None)
        (run,) = subject.observe().runs
        profile = await rig.driver.probe(rig.config, run)
        assert profile.flags["UseSerialGC"].value == "true"
        assert "-XX:+UseSerialGC" in profile.owner_flags
        await subject.release(has_passed=True)
        subject.discard()

        for flags, words in [(["-XX:+NoSuchFlag"], "NoSuchFlag"), (FLAGS, "")]:
            args = ExperimentArgs(flags=flags)
            request = DryRunRequest(profile=profile, args=args, config=rig.config)
            rejection = await rig.driver.dry_run(request)
            assert words in rejection
            assert bool(words) == bool(rejection)
        await rig.driver.close()
        await eventually(lambda: asyncio.to_thread(rig.is_ours_gone))

    @pytest.mark.parametrize("fault", ["it dies", "its flags are refused"])
    async def test_a_failure_is_seen_and_leaves_nothing_behind(self, rig, fault):
        if fault == "it dies":
            subject = await rig.serving()
            rig.get("/exit")
        else:
            subject = await rig.start(["-XX:+NoSuchFlag"])

        async def is_seen():
            return await subject.wait(0) or subject.observe().restart_count

        await eventually(is_seen)
        await subject.restore()
        subject.discard()
        await rig.assert_restored()
