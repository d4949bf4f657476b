"""Has a group's JVMs put back on their original flags, and warns while one of them is stuck."""

import contextlib
import math
import time

from groningen.config.drivers import driver_of
from groningen.errors import GroningenError, InputError
from groningen.reasons import make_reason, verbatim
from groningen.rpc.service_context import ServiceContext
from groningen.rpc.services import EXECUTOR
from groningen.services.console.conductor.change import Change
from groningen.services.console.conductor.hosts import executors
from groningen.services.console.conductor.state import GroupState
from groningen.v1.executor_pb2 import RestoreSubjectsRequest
from groningen.v1.pipeline_pb2 import EVENT_KIND_PROGRESS, Event, SubjectGroup, UnrestoredSubject

_REMINDER_SECONDS = 60
_MAX_NAMED = 10


class Restoring:
    def __init__(self, context: ServiceContext, state: GroupState) -> None:
        self._context = context
        self._state = state
        self._warned_at = -math.inf

    async def advance(self, within_allowed_hours: bool) -> Change | None:
        """Ask the executor to restore the subjects. Return what has changed, or None if nothing."""
        before, change = self._state.group, Change(self._state)
        group = change.group
        left = await self._ask(group, within_allowed_hours)
        group.ClearField("unrestored_subjects")
        group.unrestored_subjects.extend(left)
        group.needs_restoring = bool(left)
        driver = driver_of(group.config)
        stuck = [each for each in left if each.stuck]
        if not left:
            change.notify(verbatim(driver.restored_text))
        elif stuck and time.monotonic() - self._warned_at > _REMINDER_SECONDS:
            self._warned_at = time.monotonic()
            for each in stuck[:_MAX_NAMED]:
                change.warn(
                    make_reason("SUBJECT_NOT_RESTORED", index=each.index, cause=each.detail)
                )
        elif not before.unrestored_subjects:
            change.notify(verbatim(driver.restoring_text))
        elif left == list(before.unrestored_subjects):
            return None
        change.events.append(Event(kind=EVENT_KIND_PROGRESS))
        return change

    async def _ask(
        self, group: SubjectGroup, within_allowed_hours: bool
    ) -> list[UnrestoredSubject]:
        """Have an executor restore the subjects' flags, and return those not yet restored."""
        peers = self._context.peers
        request = RestoreSubjectsRequest(
            config=self._state.counted_config(), within_allowed_hours=within_allowed_hours
        )
        try:
            if group.executor not in (each.name for each in await peers.live(EXECUTOR)):
                with contextlib.suppress(InputError):
                    await executors.place(self._context, group)
            answer = await peers.call(
                EXECUTOR, lambda stub: stub.RestoreSubjects, request, replica=group.executor or "-"
            )
        except GroningenError as error:
            detail = f"{error}; {driver_of(group.config).unrestored_hint}"
            indexes = range(group.subject_count)
            return [UnrestoredSubject(index=each, detail=detail, stuck=True) for each in indexes]
        return list(answer.subjects)
