"""Checks that instrumenting a command doesn't change it, and that measurable JVMs do its work."""

import math

from groningen.hotspot.flags import merged_settings
from groningen.reasons import make_reason
from groningen.scoring.same_work import printed_differently, shortfall_after_first
from groningen.sizes import parse_size
from groningen.v1 import trial_pb2 as pb
from groningen.v1.reason_pb2 import Reason
from groningen.v1.trial_pb2 import Execution
from groningen.v1.work_pb2 import ProcessUsage

# A script may work a size out from the memory that is free.
_SIZE_TOLERANCE = 0.1
_REMOTE_LAUNCHERS = {"ssh", "docker", "podman", "nerdctl", "kubectl", "oc", "srun", "systemd-run"}


def launch_difference(plain: Execution, probe: Execution) -> Reason | None:
    """Return how a probe's JVM or exit differed from an uninstrumented run's, if they did."""
    own, seen = _busiest_jvm(plain), _busiest_jvm(probe)
    # A brief JVM can come and go between two scans of the processes, and leave only its log.
    was_missed = probe.runs and not seen
    if own and not was_missed and not any(_is_alike(own, each) for each in probe.processes):
        ours = _launch(seen, own) if seen else None
        return make_reason("LAUNCH_DIFFERS", plain=_launch(own, seen), instrumented=ours)
    if _ending(plain) != _ending(probe):
        return make_reason("ENDING_DIFFERS", plain=_ending(plain), instrumented=_ending(probe))
    return None


def may_differ(plain: Execution, probe: Execution) -> bool:
    """Return whether two runs differ in arguments or output, which may be only a random name."""
    if shortfall_after_first(probe, [plain]):
        return False
    own = _busiest_jvm(plain)
    arguments = {each.arguments_checksum for each in probe.processes}
    return bool(own and own.arguments_checksum not in arguments) or bool(
        printed_differently(probe, [plain]) or printed_differently(plain, [probe])
    )


def unseen_work(probe: Execution, wanted: str) -> Reason | None:
    """Return where most of a probe's work happened, if that was outside the JVMs that we measure.

    If the user has chosen a JVM by name, in `wanted`, work in other processes is accepted.
    """
    process, share = _busiest_unseen(probe)
    if process is None or (wanted and wanted not in process.name):
        return None
    if process.name in _REMOTE_LAUNCHERS:
        where = make_reason("IN_REMOTE_LAUNCHER", name=process.name)
    elif process.outside:
        where = make_reason("IN_DAEMON", name=process.name, pid=process.pid)
    else:
        where = make_reason(
            "IN_UNINSTRUMENTED_JVM" if process.java else "IN_OTHER_PROGRAM", name=process.name
        )
    finding = make_reason("WAITS_FOR_UNSEEN_WORK", where=where)
    if share:
        finding = make_reason("WORKS_UNSEEN", share=share, where=where)
    mains = list(dict.fromkeys(run.main for run in probe.runs if run.main != process.name))
    return make_reason("UNSEEN_WORK", finding=finding, mains=mains)


def _busiest_unseen(probe: Execution) -> tuple[ProcessUsage | None, float]:
    """Return the busiest process that we can't measure, if such processes do most of the work.

    The second value is their share of the CPU time, or 0 if the work is on another host.
    """
    is_server = probe.HasField("window")
    # A server may have a proxy or a database beside it.
    unseen = [e for e in probe.processes if not e.instrumented and (e.java or not is_server)]
    for each in unseen:
        if each.name in _REMOTE_LAUNCHERS and each.wall_seconds > probe.wall_seconds / 2:
            return each, 0
    inside = sum(each.cpu_seconds for each in probe.processes if not each.outside)
    whole = sum(each.cpu_seconds for each in probe.processes if each.outside)
    whole += inside if is_server else max(inside, probe.cpu_seconds)
    seconds = sum(each.cpu_seconds for each in unseen)
    return (unseen[0], seconds / whole) if seconds > whole / 2 else (None, 0)


def _busiest_jvm(execution: Execution) -> ProcessUsage | None:
    """Return the busiest JVM that ran a program, and not just a version check."""
    jvms = (each for each in execution.processes if each.java and not each.outside)
    return next((each for each in jvms if each.name != "java"), None)


def _is_alike(first: ProcessUsage, second: ProcessUsage) -> bool:
    own, other = merged_settings(first.flags), merged_settings(second.flags)
    is_same_jvm = (first.java, own.keys()) == (second.java, other.keys())
    return is_same_jvm and all(_is_near(own[name], other[name]) for name in own)


def _is_near(first: str, second: str) -> bool:
    own, other = parse_size(first), parse_size(second)
    return math.isclose(own, other, rel_tol=_SIZE_TOLERANCE) if own and other else first == second


def _launch(jvm: ProcessUsage, other: ProcessUsage | None) -> str:
    java = jvm.java if other and other.java != jvm.java else "java"
    return " ".join([java, *jvm.flags, jvm.name])


def _ending(execution: Execution) -> Reason:
    if execution.ending == pb.ENDING_MEASURED:
        return make_reason("GETS_READY")
    if execution.ending == pb.ENDING_EXITED:
        return make_reason("EXITS", status=execution.exit_status)
    return make_reason("FAILS", cause=execution.detail)
