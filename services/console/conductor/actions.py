"""The actions that the procedure can ask the group's loop to perform."""

import enum
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Concatenate, ParamSpec

from groningen.rpc.peers import Peers
from groningen.services.console.conductor.change import Change
from groningen.services.console.conductor.state import GroupState
from groningen.v1.reason_pb2 import Reason
from groningen.v1.trial_pb2 import Trial

P = ParamSpec("P")


class Needs(enum.Enum):
    """What the fleet must provide before an update can be performed."""

    NOTHING = enum.auto()
    # The update starts JVMs only for dry runs.
    HOST = enum.auto()
    # The update depends on the group's program, which must have been seen to run on the host.
    PROBED_HOST = enum.auto()
    # The update adds trials, so the scheduler must also have booked the host for this very block.
    OWN_TICKET = enum.auto()


class UpdateContext(Change):
    """The change that an update fills in, together with the services that it can call."""

    def __init__(self, state: GroupState, peers: Peers) -> None:
        super().__init__(state)
        self.peers = peers


@dataclass(frozen=True)
class Update:
    """Computes a change to the group's records, which the loop then stores atomically."""

    name: str
    needs: Needs
    fill_in: Callable[[UpdateContext], Awaitable[None]]

    async def perform(self, state: GroupState, peers: Peers) -> Change:
        await self.fill_in(context := UpdateContext(state, peers))
        return context


def update(
    needs: Needs = Needs.NOTHING,
) -> Callable[[Callable[Concatenate[UpdateContext, P], Awaitable[None]]], Callable[P, Update]]:
    """Turn a coroutine function into one that only returns the `Update` which would run it.

    Callers leave out the first argument, the context. Calling has no effect, so steps stay pure.
    """

    def decorate(
        function: Callable[Concatenate[UpdateContext, P], Awaitable[None]],
    ) -> Callable[P, Update]:
        return lambda *args, **kwargs: Update(
            function.__name__, needs, lambda context: function(context, *args, **kwargs)
        )

    return decorate


@dataclass(frozen=True)
class RunBlock:
    """Hands the block's open trials to the executor, and waits until one of them changes."""

    trials: Sequence[Trial]


@dataclass(frozen=True)
class StopBlock:
    """Ends the block's open trials, which are then marked as lost."""

    trials: Sequence[Trial]


@dataclass(frozen=True)
class ValidateTrial:
    trial: Trial


@dataclass(frozen=True)
class Wait:
    """Waits for a change to the pipeline. Only a wait with `seconds` counts against the budget."""

    reason: Reason
    generation_number: int = 0
    seconds: float | None = None
    # Performed once, when the wait is announced.
    first: Update | None = None


@dataclass(frozen=True)
class Restore:
    """Has the executor put the group's subjects back on their own flags."""

    within_allowed_hours: bool


@dataclass(frozen=True)
class Pause:
    """Pauses the whole pipeline, because going on could harm a live service."""

    reason: Reason


@dataclass(frozen=True)
class Done:
    """Says that the group has ended, and has nothing left to restore."""


class HostAction(enum.Enum):
    """A step towards getting a host for the group's last block, or giving that host up."""

    FIND_EXECUTOR = enum.auto()
    QUEUE_BLOCK = enum.auto()
    AWAIT_HOST = enum.auto()
    TAKE_HOST = enum.auto()
    LEAVE_HOST = enum.auto()
    # The scheduler has taken the block off the executor that had its open trials.
    LOSE_TRIALS = enum.auto()


Action = Update | RunBlock | StopBlock | ValidateTrial | Wait | Restore | Pause | Done | HostAction
