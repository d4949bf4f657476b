"""Gives the batch jobs of one block the CPUs in short turns, so that they meet the same noise."""

import asyncio
import time
from typing import Protocol

from groningen.config.groups import is_server
from groningen.v1.executor_pb2 import TrialSpec

TURN_SECONDS = 0.05


def is_job_in_turns(spec: TrialSpec) -> bool:
    return spec.trial.takes_turns and not is_server(spec.config)


class Suspendable(Protocol):
    def suspend(self) -> None: ...

    def resume(self) -> None: ...


class CpuTurns:
    """Lets one job run at a time, from when all that have joined are ready until all have left."""

    def __init__(self, turn_seconds: float = TURN_SECONDS) -> None:
        self._turn_seconds = turn_seconds
        # The first member has the turn.
        self._members: list[CpuTurn] = []
        self._timer: asyncio.TimerHandle | None = None
        self.all_left = asyncio.Event()

    def join(self) -> "CpuTurn":
        self._members.append(turn := CpuTurn(self))
        self.all_left.clear()
        return turn

    def remove(self, turn: "CpuTurn") -> None:
        if turn in self._members:
            self._members.remove(turn)
            self.begin_turn()

    def begin_turn(self) -> None:
        """Let the first member run for one turn, unless a member isn't ready yet."""
        if self._timer:
            self._timer.cancel()
        if not self._members:
            self.all_left.set()
        elif all(each.job for each in self._members):
            self._members[0].resume()
            if len(self._members) > 1:
                loop = asyncio.get_running_loop()
                self._timer = loop.call_later(self._turn_seconds, self._pass_on)

    def _pass_on(self) -> None:
        self._members[0].suspend()
        self._members.append(self._members.pop(0))
        self.begin_turn()


class CpuTurn:
    """One job's place in the turns."""

    def __init__(self, turns: CpuTurns) -> None:
        self.job: Suspendable | None = None
        self._turns = turns
        self._earlier_seconds = 0.0
        self._resumed_at: float | None = None

    def enter(self, job: Suspendable, *, is_suspended: bool = True) -> None:
        """Let a job take its turns. It must have been started suspended, unless it is alone."""
        self.job, self._resumed_at = job, None if is_suspended else time.monotonic()
        self._turns.begin_turn()

    def leave(self) -> None:
        """Take no more turns. This is safe to repeat."""
        self._turns.remove(self)

    async def finish(self) -> None:
        """Leave, and wait for the others, whom the work that follows a run would slow down."""
        self.leave()
        await self._turns.all_left.wait()

    def running_seconds(self) -> float:
        latest = 0.0 if self._resumed_at is None else time.monotonic() - self._resumed_at
        return self._earlier_seconds + latest

    def resume(self) -> None:
        if self.job and self._resumed_at is None:
            self._resumed_at = time.monotonic()
            self.job.resume()

    def suspend(self) -> None:
        if self.job:
            self._earlier_seconds, self._resumed_at = self.running_seconds(), None
            self.job.suspend()
