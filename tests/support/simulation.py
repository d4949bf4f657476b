"""Runs the real procedure, hypothesizer, generator and validator on a subject that is a formula."""

import asyncio
import math
import random
from collections.abc import Callable
from dataclasses import dataclass

from groningen.config.checks import check_config
from groningen.config.defaults import with_defaults
from groningen.jvm.collectors import BY_NAME, SELECTORS
from groningen.jvm.flags import HEAP, merged_settings
from groningen.jvm.sizes import GIB, MIB, parse_size
from groningen.services.console.conductor import actions
from groningen.services.console.conductor.performer import Performer
from groningen.services.console.conductor.procedure import step
from groningen.services.console.conductor.progress import note_progress
from groningen.services.console.conductor.state import TuningState
from groningen.services.generator.catalogue import CATALOGUE
from groningen.services.generator.servicer import Generator
from groningen.services.hypothesizer.servicer import Hypothesizer
from groningen.services.validator.servicer import Validator
from groningen.services.validator.validity import judge_trial
from groningen.store.pipelines import PipelineRecords
from groningen.v1 import trial_pb2 as pb
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.executor_pb2 import DryRunResponse
from groningen.v1.gc_pb2 import COLLECTOR_G1, GcSummary
from groningen.v1.jvm_pb2 import JvmFlag, JvmProfile
from groningen.v1.pipeline_pb2 import PIPELINE_STATE_RUNNING, Pipeline

BASELINE_SECONDS = 2.0
BASELINE_BYTES = 300 * MIB


def make_config(**sections):
    sections.setdefault("command", {})
    sections["command"] = {"args": ["java", "Job"], "working_directory": "/"} | sections["command"]
    return with_defaults(PipelineConfig(**sections))


def make_profile(**changes):
    """A JVM with five collectors and the whole catalogue, but for CMS."""
    collectors = [BY_NAME[name] for name in ("serial", "parallel", "g1", "zgc", "shenandoah")]
    flags = {
        name: JvmFlag(type="bool", value="false") if entry.kind == "boolean" else JvmFlag(value="0")
        for name, entry in CATALOGUE.items()
    }
    flags |= {SELECTORS[each]: JvmFlag(type="bool", value="false") for each in collectors}
    flags |= {"UseG1GC": JvmFlag(type="bool", value="true"), HEAP: JvmFlag(value=str(4 * GIB))}
    fields = {"version": "17", "main": "Job", "cpu_count": 4, "available_memory_bytes": 16 * GIB}
    return JvmProfile(collectors=collectors, flags=flags, **fields | changes)


@dataclass
class Subject:
    # From flags by -XX name to the true time and memory, as multiples of the baseline's.
    truth: Callable[[dict], tuple[float, float]] = lambda flags: (1.0, 1.0)
    time_noise: float = 0.03
    memory_noise: float = 0.03
    # Each trial the host's speed takes a random step of this size, and slowly returns.
    drift: float = 0.0
    outlier_share: float = 0.0
    live_set_bytes: int = 20 * MIB
    # May edit a trial before it is judged.
    tamper: Callable[[pb.Trial], None] = lambda trial: None


class _Executor:
    async def ProbeJvm(self, request, context):
        return make_profile()

    async def DryRun(self, request, context):
        return DryRunResponse()


class _DirectCalls:
    def __init__(self):
        self._servicers = {
            "hypothesizer": Hypothesizer(),
            "generator": Generator(),
            "executor": _Executor(),
            "validator": Validator(store=None),
        }

    async def call(self, service, method, request, **options):
        return await method(self._servicers[service.name])(request, None)


class _Host:
    def __init__(self, subject, seed):
        self._subject = subject
        self._rng = random.Random(f"host:{seed}")
        self._slowness = 0.0

    def run(self, trial, flags):
        subject, rng = self._subject, self._rng
        settings = merged_settings(flags)
        time, memory = subject.truth(settings) if flags else (1.0, 1.0)
        self._slowness = 0.95 * self._slowness + rng.gauss(0, subject.drift)
        outlier = rng.uniform(0, 0.7) if rng.random() < subject.outlier_share else 0
        time *= math.exp(rng.gauss(self._slowness + outlier, subject.time_noise))
        memory *= math.exp(rng.gauss(0, subject.memory_noise))

        effective = {HEAP: str(4 * GIB)}
        effective |= {name: str(parse_size(value) or value) for name, value in settings.items()}
        run = pb.Run(number=1, main="Job", tuned=True, version="17", ending=pb.RUN_ENDING_EXITED)
        run.effective_flags.update(effective)
        trial.execution.CopyFrom(
            pb.Execution(
                requested_flags=flags,
                ending=pb.ENDING_EXITED,
                wall_seconds=BASELINE_SECONDS * time,
                cpu_seconds=BASELINE_SECONDS * time,
                peak_memory_bytes=round(BASELINE_BYTES * memory),
                runs=[run],
            )
        )
        trial.gc_summaries[1].CopyFrom(
            GcSummary(
                collector=COLLECTOR_G1,
                collection_count=20,
                heap_after_max_bytes=subject.live_set_bytes,
                heap_capacity_max_bytes=BASELINE_BYTES,
                pause_p99_seconds=0.01 * time,
                pause_total_seconds=0.1 * time,
            )
        )
        subject.tamper(trial)


def simulate(subject, seed, **sections):
    """The final state of one pipeline. Its clock counts the subject's time."""
    config = make_config(**sections)
    config.search.seed = seed
    check_config(config)
    pipeline = Pipeline(id="simulated", config=config, state=PIPELINE_STATE_RUNNING)
    pipeline.progress.stage = pb.PURPOSE_PROBE
    return asyncio.run(_conduct(TuningState(PipelineRecords(pipeline)), _Host(subject, seed)))


async def _conduct(state, host):
    calls, elapsed = _DirectCalls(), 0.0
    while state.pipeline.state == PIPELINE_STATE_RUNNING:
        match step(state):
            case actions.RunTrial(trial):
                host.run(trial, list(state.arms[trial.arm_id].args.flags))
                elapsed += trial.execution.wall_seconds + 0.1
                state.pipeline.progress.elapsed.FromMilliseconds(round(1000 * elapsed))
            case actions.ValidateTrial(trial):
                trial.validity.CopyFrom(judge_trial(trial, state.config, "17"))
            case action:
                change = await Performer(calls, state).perform(action)
                note_progress(state, change)
                state.add(change.records)
    return state


def only_with(flag, time, memory):
    """A truth in which one switch matters."""
    return lambda flags: (time, memory) if flags.get(flag) == "true" else (1.0, 1.0)
