"""Measuring a JVM from its standard output alone, as in a pod, on every JDK."""

import os
import subprocess

import pytest

from groningen.containers.workloads import WorkloadName
from groningen.delivery.pods import PodForm
from groningen.gclog import LogParser
from groningen.hotspot import instrumentation
from groningen.hotspot.collectors import collector_name
from groningen.hotspot.flags import merged_settings
from groningen.hotspot.probing.console_output import (
    CANARY_PROPERTY,
    NO_PROGRAM,
    ConsoleOutput,
)
from groningen.services.executor.drivers.kubernetes.profile import profile_of
from groningen.services.executor.drivers.kubernetes.workload import Workload
from groningen.v1 import trial_pb2 as pb
from groningen.v1.jvm_pb2 import JvmProfile
from tests.support.workloads import workload

WORKLOAD = Workload(WorkloadName.parse("shop/deploy/shop"), workload()["spec"], 0, [], set())
OWN = ["-Xms32m", "-XX:+UseSerialGC", "-XX:OnError=hunter22"]


def summary_of(jvm):
    parser = LogParser()
    parser.feed(jvm.gc_log.read_bytes())
    parser.finish()
    return parser.summary()


@pytest.mark.parametrize("version", [8, 11, 17, 21, 25])
def test_its_profile_flags_log_and_ending_are_read(java_of, job, tmp_path, version):
    def run(profile, flags, *arguments, more=()):
        options = {"_JAVA_OPTIONS": " ".join([*instrumentation.to_stdout(profile), *flags, *more])}
        printed = subprocess.run(
            [java_of(version), *OWN, *job, *arguments],
            env=os.environ | options,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ).stdout
        output = ConsoleOutput(tmp_path, flags, profile)
        (tmp_path / "gc-1.log").unlink(missing_ok=True)
        output.take(printed.splitlines())
        assert b"hunter22" not in b"".join(output.tail)
        return output.latest()

    profile = profile_of(run(None, [], "1", "1"), WORKLOAD, PodForm(), "")
    assert profile.version.startswith({8: "1.8", 11: "9 to"}.get(version, str(version)))
    assert {"serial", "parallel", "g1"} <= set(map(collector_name, profile.collectors))
    owners = merged_settings(profile.owner_flags)
    assert (owners["InitialHeapSize"], owners["UseSerialGC"]) == (str(32 << 20), "true")
    assert "NewSize" not in owners
    assert "hunter22" not in str(profile)

    jvm = run(profile, ["-Xmx48m", "-XX:MaxNewSize=8m"], "5", "100")
    summary = summary_of(jvm)
    assert jvm.run.effective_flags["MaxNewSize"] == str(8 << 20)
    assert summary.pause_count > 5
    assert summary.collector
    assert (summary.unparsed_line_count, jvm.run.ending) == (0, pb.RUN_ENDING_UNSPECIFIED)
    assert 5 << 20 < summary.heap_before_max_bytes < 48 << 20

    assert run(profile, ["-Xmx48m"], "100", "0").run.ending == pb.RUN_ENDING_OUT_OF_MEMORY
    assert "Multiple garbage" in run(profile, ["-XX:+UseG1GC"]).run.detail or version == 8
    dry = run(profile, [], "100", "0", more=[NO_PROGRAM])
    assert dry.has_shown_flags
    assert dry.run.ending == pb.RUN_ENDING_FAILED_TO_START


@pytest.mark.parametrize("version", [8, 11, 17, 21, 25])
def test_a_restart_is_read_alike_however_late_stderr_comes(java_of, job, tmp_path_factory, version):
    profile, flags = JvmProfile(unified_logging=version > 8), ["-Xmx48m"]
    options = " ".join([CANARY_PROPERTY, "-Down=1", *instrumentation.to_stdout(profile), *flags])
    printed = subprocess.run(
        [java_of(version), *OWN, *job, "5", "100"],
        env=os.environ | {"_JAVA_OPTIONS": options},
        capture_output=True,
    )
    stderr, stdout = printed.stderr.splitlines(), [*printed.stdout.splitlines(), options.encode()]

    def read(late_by, helper=()):
        output = ConsoleOutput(tmp_path_factory.mktemp("pod"), flags, profile)
        output.take(list(helper))
        for _ in range(2):
            output.take([*stdout[:late_by], *stderr, *stdout[late_by:]])
            output.latest().is_in_use = True
        return [(jvm.run, summary_of(jvm)) for jvm in output.jvms]

    in_order = read(0)
    assert [(run.number, log.run_count) for run, log in in_order] == [(1, 1), (2, 1)]
    assert in_order[0][0].effective_flags["MaxHeapSize"] == str(48 << 20)
    for late_by in (1, 2, 5, 100, len(stdout)):
        assert read(late_by) == in_order
        assert read(late_by, helper=stderr + stdout) == in_order
    assert read(0, helper=stderr) == read(100, helper=stderr) == in_order
    # With our flags on the command line, any JVM in the container may echo the owner's variable.
    stderr = [b"Picked up _JAVA_OPTIONS: -Down=1"] * 2
    assert read(len(stdout)) == in_order
