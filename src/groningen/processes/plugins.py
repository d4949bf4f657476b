"""Runs a user's plug-ins in child processes, so that their failures don't stop Groningen."""

import contextlib
import logging
import numbers
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any

from groningen.errors import InputError, PluginError
from groningen.placement.policy import CALCULATORS, Policy

_LOADING_SECONDS = 30
# The delay before a restart, so that a plug-in that always hangs doesn't hold up every round.
_RESTART_DELAY_SECONDS = 10

_SCORING_SECONDS = 1

log = logging.getLogger(__name__)


class Plugin:
    """A user's function or class that is loaded in a child process and called with a timeout.

    `spec` is MODULE:NAME or FILE.py:NAME. A class must have the given method. Calls block. Raises
    InputError if the plug-in can't be loaded.
    """

    def __init__(self, spec: str, method: str, seconds: float) -> None:
        self.spec, self._method, self._seconds = spec, method, seconds
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._ended_at, self._why_ended = -float(_RESTART_DELAY_SECONDS), ""
        try:
            self._start()
        except PluginError as error:
            self.close()
            raise InputError(str(error)) from None

    def call(self, *args: Any) -> Any:
        """Return the plug-in's result. Raises PluginError if it raises, hangs or dies."""
        return self.call_each([args])[0]

    def call_each(self, calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Call the plug-in with each tuple of arguments, and return all results in one timeout."""
        with self._lock:
            if self._process is None:
                # The plug-in hung or died, and is restarted only after a delay.
                if time.monotonic() - self._ended_at < _RESTART_DELAY_SECONDS:
                    raise PluginError(self._why_ended)
                self._start()
            with contextlib.suppress(OSError):
                self._pipe.send(calls)
            return list(self._answer(self._seconds))

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with process:
                process.kill()

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-P", "-m", "groningen.processes.plugin_host"]
            self._process = subprocess.Popen(
                [*command, str(theirs.fileno()), self.spec, self._method],
                stdin=subprocess.PIPE,
                # Keep the plug-in's prints off our standard output, which may be a JSON document.
                stdout=2,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._pipe = Connection(ours.detach())
        try:
            self._answer(_LOADING_SECONDS)
        except PluginError as error:
            raise self._ended(str(error)) from None

    def _answer(self, seconds: float) -> Any:
        who = f"the plug-in {self.spec}"
        try:
            if not self._pipe.poll(seconds):
                raise self._ended(f"{who} gave no answer within {seconds:g} s")
            failure, answer = self._pipe.recv()
        except (EOFError, OSError):
            raise self._ended(f"{who} has died") from None
        except PluginError:
            raise
        except Exception as error:
            raise PluginError(f"{who} gave something that can't be read: {error}") from None
        if failure:
            raise PluginError(f"{who} {failure}")
        return answer

    def _ended(self, why: str) -> PluginError:
        self.close()
        self._ended_at, self._why_ended = time.monotonic(), why
        return PluginError(why)


class PluginCalculator:
    """Scores hosts with a plug-in. While it fails, every host scores 1, so placement goes on."""

    def __init__(self, plugin: Plugin) -> None:
        self._plugin = plugin
        # The error of the latest call, or "" if that succeeded.
        self.error = ""

    def __call__(self, calls: Sequence[tuple[Any, ...]]) -> Sequence[float]:
        if not calls:
            return []
        try:
            scores = [self._checked(each) for each in self._plugin.call_each(calls)]
        except PluginError as error:
            if not self.error:
                log.warning("Blocks are placed without it, as %s", error)
            self.error = str(error)
            return [1.0] * len(calls)
        self.error = ""
        return scores

    def _checked(self, score: object) -> float:
        if not (isinstance(score, numbers.Real) and score <= 1 and not score < 0):
            who = f"the plug-in {self._plugin.spec}"
            raise PluginError(f"{who} gave {score!r:.60}, not a number from 0 to 1")
        return float(score)


@contextlib.contextmanager
def loaded_plugins(policy: Policy) -> Iterator[dict[str, PluginCalculator]]:
    """Start the policy's fitness plug-ins, and yield them by name. Raises InputError on failure."""
    with contextlib.ExitStack() as stack:
        calculators = {}
        for name, _ in policy.fitness:
            if name not in CALCULATORS:
                plugin = Plugin(name, "fitness", _SCORING_SECONDS)
                stack.callback(plugin.close)
                calculators[name] = PluginCalculator(plugin)
        yield calculators
