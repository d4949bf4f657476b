"""Finds fatal Java errors in the end of a JVM's standard error, before that is masked.

A start script can hide its JVM's exit status, and a program that dies early looks fast.
"""

import re

from groningen.hotspot.probing.environment import redact
from groningen.v1.work_pb2 import Work

_OUT_OF_MEMORY = re.compile(r'^Exception in thread ".*" (java\.lang\.OutOfMemoryError.*)', re.M)
_MAIN_FAILED = re.compile(
    r'^(Exception in thread "main" .*|Error: Could not find or load main class .*)', re.M
)


def record_fatal_errors(work: Work, stderr_tail: str) -> None:
    """Record in `work` any uncaught OutOfMemoryError, and any failure of the main thread."""
    if match := _OUT_OF_MEMORY.search(stderr_tail):
        work.out_of_memory_error = redact(match[1])
    if match := _MAIN_FAILED.search(stderr_tail):
        work.main_failure = redact(match[1])
