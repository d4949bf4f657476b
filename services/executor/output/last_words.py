"""Reads how a JVM ended from the end of its standard error, before that is masked.

A start script can hide its JVM's exit status, and a program that dies early looks fast.
"""

import re

from groningen.hotspot.probing.environment import redact
from groningen.v1.work_pb2 import Work

_OUT_OF_MEMORY = re.compile(r'^Exception in thread ".*" (java\.lang\.OutOfMemoryError.*)', re.M)
_MAIN_FAILED = re.compile(
    r'^(Exception in thread "main" .*|Error: Could not find or load main class .*)', re.M
)


def note_last_words(work: Work, stderr_tail: str) -> None:
    """Note in the work whether a thread ran out of memory, and whether the main one failed."""
    if match := _OUT_OF_MEMORY.search(stderr_tail):
        work.out_of_memory_error = redact(match[1])
    if match := _MAIN_FAILED.search(stderr_tail):
        work.main_failure = redact(match[1])
