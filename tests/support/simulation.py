"""Runs the real procedure, hypothesizer, generator and validator on a subject that is a formula."""

import asyncio
import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field

from groningen.config.checks.pipeline import check_config
from groningen.config.defaults import with_defaults
from groningen.config.groups import resolve
from groningen.config.parameters import other_parameters
from groningen.config.pipelines import has_ended
from groningen.formatting.reasons import fill_texts
from groningen.hotspot.collectors import BY_NAME, SELECTORS
from groningen.hotspot.flags import HEAP, merged_settings
from groningen.hotspot.runtime import HOTSPOT
from groningen.hotspot.tuning.catalogue import CATALOGUE
from groningen.reasons import set_reason
from groningen.services.console.conductor import actions
from groningen.services.console.conductor.procedure import next_action_on_host, update_progress
from groningen.services.console.conductor.state import GroupState
from groningen.services.console.conductor.tune.history import search_history
from groningen.services.generator.servicer import Generator
from groningen.services.hypothesizer.servicer import Hypothesizer
from groningen.services.hypothesizer.surrogate import SurrogateModel
from groningen.services.validator.servicer import Validator
from groningen.services.validator.validity import judge_trial
from groningen.sizes import GIB, MIB, parse_size
from groningen.store.groups import GroupRecords
from groningen.v1 import trial_pb2 as pb
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.executor_pb2 import DryRunResponse, PrepareAnswerResponse
from groningen.v1.gc_pb2 import COLLECTOR_G1, GcSummary
from groningen.v1.jvm_pb2 import JvmFlag, JvmProfile
from groningen.v1.pipeline_pb2 import PIPELINE_STATE_RUNNING, Pipeline, SubjectGroup

BASELINE_SECONDS = 2.0
BASELINE_BYTES = 300 * MIB
# A search space that asks for a lower maximum heap.
ANY_HEAP = {"flags": [{"name": "Xmx", "range": {"low": "8m", "high": "1g"}}]}


def make_config(**sections):
    if sections.keys().isdisjoint(["managed", "kubernetes"]):
        job = {"args": ["java", "Job"], "working_directory": "/"}
        sections["command"] = job | sections.get("command", {})
    return resolve(with_defaults(PipelineConfig(**sections)))[0].config


def make_profile(**changes):
    """A JVM with five collectors and the whole catalogue, but for CMS."""
    collectors = [BY_NAME[name] for name in ("serial", "parallel", "g1", "zgc", "shenandoah")]
    flags = {
        name: JvmFlag(type="bool", value="false") if entry.kind == "boolean" else JvmFlag(value="0")
        for name, entry in CATALOGUE.items()
    }
    flags |= {SELECTORS[each]: JvmFlag(type="bool", value="false") for each in collectors}
    flags |= {"UseG1GC": JvmFlag(type="bool", value="true"), HEAP: JvmFlag(value=str(4 * GIB))}
    defaults = {"InitialHeapSize": 256 * MIB, "SoftRefLRUPolicyMSPerMB": 1000, "SurvivorRatio": 8}
    flags |= {name: JvmFlag(value=str(value)) for name, value in defaults.items()}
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
    seconds: float = BASELINE_SECONDS
    live_set_bytes: int = 20 * MIB
    profile: JvmProfile = field(default_factory=make_profile)
    # May edit a trial before it is judged.
    tamper: Callable[[pb.Trial], None] = lambda trial: None


class _DirectCalls:
    def __init__(self, host):
        self._servicers = {
            "hypothesizer": Hypothesizer(HOTSPOT.load_space),
            "generator": Generator(HOTSPOT),
            "executor": host,
            "validator": Validator(store=None),
        }

    async def call(self, service, method, request, **options):
        return await method(self._servicers[service.name])(request, None)


class SimulatedHost:
    """Stands in for executor and extractor. A subclass gives `measure`."""

    def __init__(self, profile):
        self.profile = profile

    async def ProbeJvm(self, request, context):
        return JvmProfile.FromString(self.profile.SerializeToString())

    async def DryRun(self, request, context):
        return DryRunResponse()

    async def PrepareAnswer(self, request, context):
        return PrepareAnswerResponse()

    async def run(self, trial, flags, parameters=()):
        effective = {HEAP: self.profile.flags[HEAP].value}
        for name, value in merged_settings(flags).items():
            effective[name] = str(parse_size(value) or value)
        execution = trial.execution
        execution.CopyFrom(pb.Execution(requested_flags=flags, ending=pb.ENDING_EXITED))
        execution.requested_parameters.update(parameters)
        execution.runs.add(
            number=1,
            main=self.profile.main,
            tuned=True,
            version=self.profile.version,
            ending=pb.RUN_ENDING_EXITED,
            effective_flags=effective,
        )
        self.measure(trial, flags)


class FormulaHost(SimulatedHost):
    def __init__(self, subject, seed):
        super().__init__(subject.profile)
        self._subject = subject
        self._rng = random.Random(f"host:{seed}")
        self._slowness = 0.0

    def measure(self, trial, flags):
        subject, rng = self._subject, self._rng
        settings = {HEAP: self.profile.flags[HEAP].value} | merged_settings(flags)
        time, memory = subject.truth(settings) if flags else (1.0, 1.0)
        self._slowness = 0.95 * self._slowness + rng.gauss(0, subject.drift)
        outlier = rng.uniform(0, 0.7) if rng.random() < subject.outlier_share else 0
        time *= math.exp(rng.gauss(self._slowness + outlier, subject.time_noise))
        memory *= math.exp(rng.gauss(0, subject.memory_noise))

        trial.execution.wall_seconds = trial.execution.cpu_seconds = subject.seconds * time
        trial.execution.peak_memory_bytes = round(BASELINE_BYTES * memory)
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


def as_a_server(trial):
    """For `Subject.tamper`: the formula's time becomes the cost and the latency of a request."""
    execution, slowness = trial.execution, trial.execution.wall_seconds / BASELINE_SECONDS
    execution.ending = pb.ENDING_MEASURED
    execution.window.CopyFrom(
        pb.Window(
            run_number=1,
            ready_seconds=1,
            settled=True,
            seconds=60,
            cpu_seconds=20 * slowness,
            peak_memory_bytes=execution.peak_memory_bytes,
            metrics={"request_rate": 100, "latency": 0.05 * slowness},
        )
    )
    trial.gc_summaries[1].window.collection_count = 10


def simulate(subject, seed, earlier=None, **sections):
    """The final state of one pipeline. `earlier` is the state of its warm start's."""
    state = new_state(seed, earlier and search_history(earlier), **sections)
    return asyncio.run(conduct(state, FormulaHost(subject, seed)))


def new_state(seed, earlier=None, **sections):
    config = make_config(**sections)
    config.search.seed = seed
    config.search.warm_start_pipeline_id = "earlier" if earlier else ""
    check_config(config)
    pipeline = Pipeline(id="simulated", config=config, state=PIPELINE_STATE_RUNNING)
    group = SubjectGroup(
        name="default", config=config, executor="simulated", subject_count=config.subjects.count
    )
    group.progress.stage = pb.PURPOSE_PROBE
    return GroupState(pipeline, GroupRecords(group, earlier=earlier))


async def conduct(state, host, until=lambda state: False):
    """The pipeline's clock counts the subject's time. `until` is asked after each trial."""
    calls, elapsed = _DirectCalls(host), state.group.progress.elapsed.ToMilliseconds() / 1000
    while not has_ended(state.group):
        match next_action_on_host(state):
            case actions.RunBlock([trial, *_]):
                args = state.arms[trial.arm_id].args
                await host.run(trial, list(args.flags), other_parameters(args))
                elapsed += trial.execution.wall_seconds + 0.1
                state.group.progress.elapsed.FromMilliseconds(round(1000 * elapsed))
            case actions.ValidateTrial(trial):
                trial.validity.CopyFrom(judge_trial(trial, state.config, host.profile.version))
                if until(state):
                    break
            case actions.StopBlock(trials):
                for trial in trials:
                    trial.execution.ending = pb.ENDING_LOST
            case actions.Restore():
                state.group.needs_restoring = False
            case actions.Pause(reason):
                set_reason(state.group, "pause_reason", reason)
                break
            case action:
                change = await action.perform(state, calls)
                update_progress(state, change)
                for number, trial in enumerate(change.records.trials, len(state.trials) + 1):
                    trial.number = number
                state.add(change.records)
    fill_texts(state.group)
    return state


def model_of(history):
    return SurrogateModel(history, HOTSPOT.load_space(history.space))


def only_with(flag, time, memory):
    """A truth in which one switch matters."""
    return lambda flags: (time, memory) if flags.get(flag) == "true" else (1.0, 1.0)


def simulate_comparison(subject, seed, **comparison):
    """The arm after has Parallel, so a truth `only_with` that says how it differs."""
    arms = {"after": {"flags": ["-XX:+UseParallelGC"]}}
    return simulate(subject, seed, comparison=arms | comparison)
