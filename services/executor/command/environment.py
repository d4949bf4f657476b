"""The environment that gets flags into a subject, and keeps its secrets out of our records."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from groningen.jvm.flags import UNLOCK_DIAGNOSTIC
from groningen.jvm.placement import placement
from groningen.v1.jvm_pb2 import JvmProfile
from groningen.v1.verdict_pb2 import PLACEMENT_COMMAND_LINE

# The only one of the three that beats a start script's own flags.
STRONGEST_OPTIONS = "_JAVA_OPTIONS"
# Counts as the command line. JDK 8 ignores it.
LAUNCHER_OPTIONS = "JDK_JAVA_OPTIONS"
OPTION_VARIABLES = ("JAVA_TOOL_OPTIONS", LAUNCHER_OPTIONS, STRONGEST_OPTIONS)
# Marks a trial's processes, so that they can be found if their keeper dies.
TRIAL_VARIABLE = "GRONINGEN_TRIAL"

_PICKED_UP = re.compile(rf"^(NOTE: )?Picked up ({'|'.join(OPTION_VARIABLES)}):.*\n?", re.M)
_SHORTEST_SECRET = 6


def instrumentation(folder: Path, profile: JvmProfile | None) -> list[str]:
    """The flags that let us watch a JVM. Without a profile, only those that every JDK takes."""
    flags = [
        UNLOCK_DIAGNOSTIC,
        "-XX:+LogVMOutput",
        f"-XX:LogFile={folder}/vm-%p.log",
        "-XX:-DisplayVMOutput",
        "-XX:+PrintFlagsFinal",
        f"-XX:ErrorFile={folder}/crash-%p.log",
    ]
    if profile is None:
        return flags
    # A program that swallows an OutOfMemoryError skips work, and would look fast.
    flags += ["-XX:+ExitOnOutOfMemoryError", "-XX:-HeapDumpOnOutOfMemoryError"]
    if profile.unified_logging:
        return [*flags, f'-Xlog:gc*:file="{folder}/gc-pid%p.log":uptime,level,tags:filecount=0']
    return [
        *flags,
        f"-Xloggc:{folder}/gc-%p.log",
        "-XX:+PrintGCDetails",
        "-XX:+PrintGCTimeStamps",
        "-XX:-UseGCLogFileRotation",
    ]


def with_options(
    environment: Mapping[str, str], ours: Sequence[str], flags: Sequence[str], profile: JvmProfile
) -> dict[str, str]:
    """Adds our own flags and a candidate's after any that are there: other tools set these too.

    HotSpot heeds some flags, like G1's MaxNewSize, only from a command line. So if that is where
    the owner will put them, the launcher's variable has them too.
    """
    additions = {STRONGEST_OPTIONS: [*ours, *flags]}
    if flags and placement(profile) == PLACEMENT_COMMAND_LINE:
        additions[LAUNCHER_OPTIONS] = list(flags)
    merged = dict(environment)
    for name, added in additions.items():
        quoted = [f"'{flag}'" if re.search(r'[\s"]', flag) else flag for flag in added]
        merged[name] = " ".join([environment.get(name, ""), *quoted]).strip()
    return merged


def subject_environment(folder: Path, cwd: str) -> dict[str, str]:
    """Ours, without Groningen's own secrets."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GRONINGEN_")}
    return inherited | {TRIAL_VARIABLE: str(folder), "PWD": cwd}


def bare_environment() -> dict[str, str]:
    """For a JVM that should have only the flags on its command line."""
    return {name: value for name, value in os.environ.items() if name not in OPTION_VARIABLES}


def without_option_echoes(output: str) -> str:
    return _PICKED_UP.sub("", output)


def redact(output: str) -> str:
    """Replaces the value of each environment variable, paths aside, with its name."""
    secrets = {
        value: name
        for name, value in os.environ.items()
        if len(value) >= _SHORTEST_SECRET and value in output
        if not os.path.exists(value)  # noqa: PTH110 - Path.exists raises for a very long value
    }
    output = without_option_echoes(output)
    for value in sorted(secrets, key=len, reverse=True):
        output = output.replace(value, f"${secrets[value]}")
    return output.strip("\n")
