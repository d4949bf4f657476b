"""Reads the file in which HotSpot, under -XX:+LogVMOutput, describes itself.

It is the one source that works behind any start script and on every JDK, and leaves the
program's own output alone. It looks like XML, but is cut off whenever the JVM is.
"""

import html
import os
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from groningen.hotspot.archives import class_options
from groningen.hotspot.flags import is_tuning_flag
from groningen.hotspot.probing.flag_tables import effective_flags, read_flags
from groningen.masking.texts import secrets_in_words
from groningen.v1 import trial_pb2
from groningen.v1.trial_pb2 import Run

# Class paths can be huge, and an owner's own diagnostics are written here too.
_HEAD_BYTES = 4 << 20
_TAIL_BYTES = 16 << 10
_OUT_OF_MEMORY = re.compile(
    r"^(?:Terminating|Aborting) due to (java\.lang\.OutOfMemoryError.*)", re.M
)
# A value may go on over several lines.
_PROPERTY = re.compile(r"^[^\s=]+=.*(?:\n(?![^\s=]+=).*)*", re.M)
_SPACE = re.compile(r"\s")
_DONE = re.compile(r"<hotspot_log_done stamp='(\d+)[.,](\d+)'")


@dataclass(frozen=True)
class VmLog:
    pid: int
    start_milliseconds: int
    run: Run
    # Those of its properties and arguments, which a start script or a file may have given it.
    secrets: set[str] = field(repr=False)


def read_vm_log(
    path: Path, instrumentation: Sequence[str], requested: Collection[str]
) -> VmLog | None:
    """Parse a JVM's log, or return None if the JVM has not yet written its header.

    The run of a JVM that has no program has an empty `main`.
    """
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).decode(errors="replace")
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
        tail = file.read().decode(errors="replace")
    header, has_header, output = head.partition("<tty>")
    identity = re.search(r"process='(\d+)' time_ms='(\d+)'", header)
    if not has_header or identity is None:
        return None

    java_home = re.search(r"^java\.home=(.*)", header, re.M)
    run = Run(
        # Not the arguments after it, which can hold secrets.
        main=PurePosixPath(_element(header, "command").partition(" ")[0]).name,
        version=_version(header),
        java_home=html.unescape(java_home[1]) if java_home else "",
        flags=without_ours(instrumentation, _tuning_flags(header, output)),
    )
    properties = dict(
        each.split("=", 1) for each in _PROPERTY.findall(_element(header, "properties"))
    )
    run.class_options.extend(class_options(run.version, _element(header, "args"), properties))
    run.effective_flags.update(effective_flags(output, requested))
    _read_ending(run, tail)
    return VmLog(int(identity[1]), int(identity[2]), run, _secrets(header))


def _element(header: str, name: str) -> str:
    match = re.search(f"<{name}>(.*?)</{name}>", header, re.S)
    return html.unescape(match[1]).strip() if match else ""


def _secrets(header: str) -> set[str]:
    properties = [f"-D{each}" for each in _PROPERTY.findall(_element(header, "properties"))]
    return secrets_in_words(properties) | secrets_in_words(_element(header, "command").split())


def _version(header: str) -> str:
    """Return the JRE's version. It comes from the info line, as JDK 8's VM has another number."""
    match = re.search(r"\(([^()]+)\), built on", _element(header, "info"))
    return match[1] if match else _element(header, "release")


def _tuning_flags(header: str, output: str) -> list[str]:
    """Find the JVM's sizing and -XX flags among its arguments, which it logs with no quoting.

    The texts of properties and flags are logged a second time, so they can be taken out first.
    """
    arguments = _element(header, "args")
    texts = [f"-D{line}" for line in _PROPERTY.findall(_element(header, "properties"))]
    texts += [f"-XX:{each.name}={html.unescape(each.value)}" for each in read_flags(output)]
    for text in sorted((each for each in texts if _SPACE.search(each)), key=len, reverse=True):
        arguments = arguments.replace(text, "")
    return list(filter(is_tuning_flag, arguments.split()))


def without_ours(ours: Sequence[str], flags: Iterable[str]) -> list[str]:
    """Remove the last copy of each flag in `ours`, so that the owner's own copy of it stays."""
    remaining = list(flags)[::-1]
    for flag in ours:
        if flag in remaining:
            remaining.remove(flag)
    return remaining[::-1]


def _read_ending(run: Run, tail: str) -> None:
    done = _DONE.search(tail)
    if done:
        run.uptime_seconds = float(f"{done[1]}.{done[2]}")
    if out_of_memory := _OUT_OF_MEMORY.search(tail):
        run.ending, run.detail = trial_pb2.RUN_ENDING_OUT_OF_MEMORY, html.unescape(out_of_memory[1])
    elif done and (not run.effective_flags or "during initialization of" in tail):
        lines = tail.rpartition("<tty>")[2].rpartition("Error occurred during")
        words = [line for line in (lines[1] + lines[2]).splitlines() if line and line[0] != "<"]
        run.ending = trial_pb2.RUN_ENDING_FAILED_TO_START
        run.detail = html.unescape(": ".join(words[:3]))
    elif done:
        run.ending = trial_pb2.RUN_ENDING_EXITED
