"""Executor, extractor and the validator's rules, on real JVMs."""

import os
import shlex
import signal

import pytest

from groningen.formatting.reasons import fill_texts
from groningen.gclog import Events
from groningen.host import Hosting, shared_services
from groningen.rpc.peers import Peers
from groningen.rpc.service_context import Offer
from groningen.rpc.services import EXECUTOR, EXTRACTOR, VALIDATOR
from groningen.services.executor.drivers.command.memory import MemorySampler
from groningen.sizes import MIB
from groningen.state_folder import lock_state_folder
from groningen.v1 import trial_pb2 as pb
from groningen.v1.executor_pb2 import StartBlockRequest, TrialSpec
from groningen.v1.jvm_pb2 import ExperimentArgs, JvmProfile
from groningen.v1.validator_pb2 import ValidateTrialRequest
from tests.support.processes import running_in, write_script
from tests.support.records import planned_trial
from tests.support.simulation import make_config
from tests.support.waiting import eventually

SERIAL = ["-XX:+UseSerialGC", "-Xmx64m"]


@pytest.fixture
async def run_trial(store, redis_url, tmp_path, java, job):
    """Runs a start script, in which $JOB runs Job; gives the judged trial."""
    peers = Peers(store, await store.replicas.service_token())
    work = tmp_path / "work"
    work.mkdir()

    async def run(body, flags=SERIAL, deadline_seconds=60, meanwhile=None, **sections):
        script = write_script(
            work / "start.sh", f"JOB={shlex.quote(shlex.join([java, *job]))}\n{body}"
        )
        command = {"args": [script], "working_directory": str(work)} | sections.pop("command", {})
        config = make_config(command=command, **sections)
        request = TrialSpec(
            trial=await planned_trial(store, deadline_seconds=deadline_seconds),
            config=config,
            args=ExperimentArgs(flags=flags),
            profile=JvmProfile(main="Job", start_count=1, unified_logging=True),
        )
        for _ in range(2):
            await peers.call(
                EXECUTOR, lambda stub: stub.StartBlock, StartBlockRequest(trials=[request])
            )

        async def execution():
            return (await store.trials.get("p", 1)).execution

        async def has_jvm():
            return (await execution()).runs

        async def has_ended():
            return (await execution()).ending

        if meanwhile:
            await eventually(has_jvm)
            meanwhile(running_in(work))
        await eventually(has_ended)
        assert running_in(work) == []
        version = next((each.version for each in (await execution()).runs), "")
        judge = ValidateTrialRequest(
            pipeline_id="p", trial_number=1, config=config, java_version=version
        )
        await peers.call(VALIDATOR, lambda stub: stub.ValidateTrial, judge)
        return fill_texts(await store.trials.get("p", 1))

    # The JVM must cope with these characters in the path of its logs.
    with lock_state_folder(tmp_path / "the state: a,b") as state:
        services = [EXECUTOR, EXTRACTOR, VALIDATOR]
        async with shared_services(
            services, Hosting(offer=Offer(drivers=("command",))), state, redis_url
        ):
            yield run
    assert list((state.path / "trials").iterdir()) == []
    await peers.close()


async def test_a_trial_is_measured_once_and_its_events_are_stored(run_trial, store, tmp_path):
    trial = await run_trial("echo started >> starts; $JOB 20 200")
    assert trial.validity.valid, trial.validity
    assert (tmp_path / "work/starts").read_text() == "started\n"
    metrics, (run,) = trial.validity.metrics, trial.execution.runs
    assert 20 * MIB < metrics["peak_memory"] < 150 * MIB
    assert metrics["max_heap"] == 64 * MIB
    assert 0 < metrics["pause_total"] < metrics["wall_time"]
    assert metrics["cpu_time"] > 0
    assert run.effective_flags["UseSerialGC"] == "true"
    events = Events.concatenate(
        [Events.from_bytes(chunk) async for chunk in store.gc_events.chunks(trial, 1)]
    )
    assert len(events) >= trial.gc_summaries[1].pause_count > 5


async def test_a_heap_that_zgc_maps_three_times_counts_once(run_trial):
    trial = await run_trial("$JOB 100 2000", ["-XX:+UseZGC", "-Xmx200m"])
    assert 100 * MIB < trial.validity.metrics["peak_memory"] < 300 * MIB


async def test_other_owners_of_the_options_keep_theirs_and_their_secrets(run_trial, monkeypatch):
    monkeypatch.setenv("_JAVA_OPTIONS", "-XX:NewRatio=5 -Dpassword=hunter2-a")
    monkeypatch.setenv("API_KEY", "hunter2-b")
    monkeypatch.setenv("GRONINGEN_TOKEN", "hunter2-c")
    trial = await run_trial('echo "key $API_KEY, token [$GRONINGEN_TOKEN]" >&2; $JOB 1 1 $API_KEY')
    assert trial.execution.runs[0].effective_flags["NewRatio"] == "5"
    assert trial.execution.stderr_tail == "key ******, token []"
    assert "hunter2" not in str(trial)


async def test_a_full_disk_is_named_and_blamed_on_no_candidate(run_trial, small_disk):
    body = "head -c 9M /dev/zero > filler 2> /dev/null; $JOB 100 1"
    trial = await run_trial(body, command={"working_directory": str(small_disk)})
    assert trial.validity.reason == pb.INVALID_REASON_LOST
    assert trial.validity.detail == f"the disk of {small_disk} is full"


async def test_a_short_run_that_was_mostly_not_sampled_is_lost(run_trial, monkeypatch):
    """A frozen executor would otherwise take the memory of the JVM's first moments for its peak."""
    stop = MemorySampler.stop

    def stop_after_a_gap(sampler):
        stop(sampler)
        sampler.longest_gap_seconds = 2.9

    monkeypatch.setattr(MemorySampler, "stop", stop_after_a_gap)
    assert "suspended" in (await run_trial("$JOB 1 1")).validity.detail


async def test_output_is_judged_before_it_is_masked(run_trial, monkeypatch):
    monkeypatch.setenv("QUEUE_KEY", "main")
    key = r"-----BEGIN PRIVATE KEY-----\nMIIBVgIBADAN\n-----END PRIVATE KEY-----\n"
    trial = await run_trial(f"printf -- '{key}'; $JOB 1 1 throw; true")
    assert trial.validity.detail.startswith('Exception in thread "******" java.lang.IllegalState')
    assert "MIIB" not in str(trial)


async def test_what_a_command_leaves_running_is_ended(run_trial):
    trial = await run_trial("(setsid sleep 600 &) ; $JOB 1 1")
    assert trial.validity.valid


@pytest.mark.parametrize(
    ("body", "flags", "reason", "detail"),
    [
        ("$JOB 1 1", ["-XX:+NoSuchFlag"], "NO_START", "exited with status 1"),
        ("$JOB 1 1; true", ["-Xms64m", "-Xmx32m"], "NO_START", "nitial heap size"),
        ("$JOB 100 1", SERIAL, "OUT_OF_MEMORY", "Java heap space"),
        ("$JOB 100 1 swallow; true", SERIAL, "OUT_OF_MEMORY", "Java heap space"),
        ("$JOB 1 1; exit 3", SERIAL, "CRASH", "status 3"),
        ("$JOB 1 1; cat start.sh > /dev/full", SERIAL, "LOST", "a disk that it writes to is full"),
        ("$JOB 1 1 throw; true", SERIAL, "CRASH", "the input is missing"),
        ("ulimit -c 0; $JOB 1 1 crash; true", SERIAL, "CRASH", "fatal error"),
        ("until $JOB 100 1; do :; done", SERIAL, "TOO_MANY_RESTARTS", "restarted"),
        (
            '_JAVA_OPTIONS="$_JAVA_OPTIONS -Xmx1g" $JOB 1 1',
            SERIAL,
            "FLAGS_NOT_IN_EFFECT",
            "by -Xmx1g",
        ),
        (
            '_JAVA_OPTIONS="$_JAVA_OPTIONS -Xlog:disable" $JOB 1 1',
            SERIAL,
            "MISSING_LOG",
            "no GC log",
        ),
        (
            '$JOB 1 1 sleep & until grep -qs tty "$GRONINGEN_TRIAL"/vm-*; do sleep 0.02; done',
            SERIAL,
            "CRASH",
            "in the foreground",
        ),
    ],
)
async def test_an_invalid_trial_says_why(run_trial, body, flags, reason, detail):
    validity = (await run_trial(body, flags)).validity
    assert pb.InvalidReason.Name(validity.reason) == f"INVALID_REASON_{reason}", validity
    assert detail in validity.detail
    assert not validity.valid
    assert not validity.metrics


async def test_the_deadline_ends_the_whole_tree(run_trial):
    trial = await run_trial(
        "trap '' TERM; (setsid sleep 600 &); $JOB 1 1 sleep", deadline_seconds=1
    )
    assert trial.validity.reason == pb.INVALID_REASON_DEADLINE


async def test_allowed_restarts_are_counted_and_each_log_is_kept(run_trial):
    trial = await run_trial("$JOB 100 1; $JOB 1 50; $JOB 1 100", command={"max_restart_count": 2})
    assert trial.validity.valid, trial.validity
    assert trial.restart_count == 2
    assert sorted(trial.gc_summaries) == [1, 2, 3]


async def test_a_limit_on_memory_stops_the_trial(run_trial):
    limits = {"safety_limits": [{"metric": "peak_memory", "worst_value": 40 * MIB}]}
    trial = await run_trial("$JOB 50 1 sleep", ["-Xmx256m"], scoring=limits)
    assert trial.validity.reason == pb.INVALID_REASON_SAFETY_LIMIT


async def test_a_trial_is_ended_before_it_exhausts_the_host(run_trial, monkeypatch):
    monkeypatch.setattr("groningen.processes.limits.available_memory_bytes", lambda: 40 * MIB)
    trial = await run_trial("$JOB 50 1 sleep", ["-Xmx256m"])
    assert trial.execution.ending == pb.ENDING_HOST_MEMORY
    assert trial.validity.reason == pb.INVALID_REASON_OUT_OF_MEMORY


async def test_running_out_of_direct_memory_is_seen_though_the_program_goes_on(run_trial):
    said = "java.lang.OutOfMemoryError: Cannot reserve 9 bytes of direct buffer memory"
    trial = await run_trial(f"$JOB 1 1; echo '{said}' >&2")
    assert trial.validity.reason == pb.INVALID_REASON_OUT_OF_MEMORY


def killing(word):
    def kill(processes):
        (process,) = [each for each in processes if any(a.endswith(word) for a in each.cmdline())]
        os.kill(process.pid, signal.SIGKILL)

    return kill


async def test_a_kernel_kill_is_told_from_an_out_of_memory_error(run_trial):
    trial = await run_trial("$JOB 1 1 sleep", meanwhile=killing("Job"))
    assert trial.validity.reason == pb.INVALID_REASON_OUT_OF_MEMORY
    assert "SIGKILL" in trial.validity.detail


async def test_a_killed_keeper_is_our_failure_and_leaves_no_jvm(run_trial):
    trial = await run_trial("$JOB 1 1 sleep; true", meanwhile=killing("keeper.py"))
    assert trial.validity.reason == pb.INVALID_REASON_LOST
