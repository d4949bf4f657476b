"""Checks from a command's probes that we don't disturb it, and that we can see its work."""

import math
from collections.abc import Iterable

from groningen.hotspot.flags import merged_settings
from groningen.scoring.same_work import printed_differently, shortfall_after_first
from groningen.sizes import parse_size
from groningen.v1 import trial_pb2 as pb
from groningen.v1.trial_pb2 import Execution
from groningen.v1.work_pb2 import ProcessUsage

# A script may work a size out from the memory that is free.
_SIZE_TOLERANCE = 0.1
_REMOTE_LAUNCHERS = {"ssh", "docker", "podman", "nerdctl", "kubectl", "oc", "srun", "systemd-run"}


def launch_difference(plain: Execution, probe: Execution) -> str:
    """Describe how a probe's JVM or exit differed from an uninstrumented run's, or return ""."""
    own, seen = _busiest_jvm(plain), _busiest_jvm(probe)
    # A brief JVM can come and go between two scans of the processes, and leave only its log.
    was_missed = probe.runs and not seen
    if own and not was_missed and not any(_is_alike(own, each) for each in probe.processes):
        ours = _launch(seen, own) if seen else "no JVM"
        return f"by itself it runs {_launch(own, seen)}, but with our instrumentation {ours}"
    if (own_ending := _ending(plain)) != _ending(probe):
        return f"by itself it {own_ending}, but with our instrumentation it {_ending(probe)}"
    return ""


def may_differ(plain: Execution, probe: Execution) -> bool:
    """Return whether two runs differ in arguments or output, which may be only a random name."""
    if shortfall_after_first(probe, [plain]):
        return False
    own = _busiest_jvm(plain)
    arguments = {each.arguments_checksum for each in probe.processes}
    return bool(own and own.arguments_checksum not in arguments) or bool(
        printed_differently(probe, [plain]) or printed_differently(plain, [probe])
    )


def unseen_work(probe: Execution, wanted: str) -> str:
    """Return advice if most of a probe's work happened outside the JVMs that we measure, or "".

    `wanted` names the JVM that the owner has chosen, who may know of work elsewhere.
    """
    process, where = _busiest_unseen(probe)
    if process is None or (wanted and wanted not in process.name):
        return ""
    if process.name in _REMOTE_LAUNCHERS:
        words = f"{where} {process.name}. Run Groningen where the JVM runs."
    elif process.outside:
        words = (
            f"{where} the JVM of {process.name} (process {process.pid}), which was running "
            "already. Run the command without its daemon, or tune that JVM as a server."
        )
    elif process.java:
        words = (
            f"{where} the JVM of {process.name}, which was started without _JAVA_OPTIONS. Have the "
            "script pass that variable on, or give its `java` command to Groningen directly."
        )
    else:
        words = f"{where} {process.name}, which is no JVM. Give only the Java step to Groningen."
    seen = " or ".join(dict.fromkeys(run.main for run in probe.runs if run.main != process.name))
    return words + (seen and f"\nTo go by the JVM that we do see all the same, give --jvm {seen}.")


def _busiest_unseen(probe: Execution) -> tuple[ProcessUsage | None, str]:
    """Return the busiest process that we can't measure, if such processes do most of the work.

    The second value is the start of a sentence that says so.
    """
    is_server = probe.HasField("window")
    # A server may have a proxy or a database beside it.
    unseen = [e for e in probe.processes if not e.instrumented and (e.java or not is_server)]
    for each in unseen:
        if each.name in _REMOTE_LAUNCHERS and each.wall_seconds > probe.wall_seconds / 2:
            return each, "it spends most of its time waiting for work that we can't see, behind"
    inside = sum(each.cpu_seconds for each in probe.processes if not each.outside)
    whole = sum(each.cpu_seconds for each in probe.processes if each.outside)
    whole += inside if is_server else max(inside, probe.cpu_seconds)
    seconds = sum(each.cpu_seconds for each in unseen)
    if seconds <= whole / 2:
        return None, ""
    return unseen[0], f"{seconds / whole:.0%} of its CPU time is spent where we can't see it, in"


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
    words: Iterable[str] = (java, *jvm.flags, jvm.name)
    return f"`{' '.join(words)}`"


def _ending(execution: Execution) -> str:
    if execution.ending == pb.ENDING_MEASURED:
        return "gets ready"
    if execution.ending == pb.ENDING_EXITED:
        return f"exits with status {execution.exit_status}"
    return f"fails ({execution.detail})"
