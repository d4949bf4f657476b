"""Stores a trial's progress in the background, so that a slow store can't delay polling."""

import asyncio
import contextlib
from collections.abc import Iterator, Sequence
from copy import deepcopy

from groningen.masking import known
from groningen.services.executor.drivers.interface import SubjectStatus
from groningen.store import Store, StoreError
from groningen.store.retrying import through_outages
from groningen.v1.trial_pb2 import Execution, Run, Trial

_RETRY_SECONDS = 1


class TrialProgress:
    def __init__(self, store: Store, trial: Trial, claim: Execution) -> None:
        self.restart_count = 0
        self._trials = store.trials
        self._trial = trial
        self._claim = claim
        self._runs: Sequence[Run] = ()
        self._activity = ""
        self._message = ""
        self._has_changed = asyncio.Event()
        self._saving: asyncio.Task[None] | None = None

    def report_progress(self, activity: str, is_notable: bool) -> None:
        self._raise_refusal()
        if activity != self._activity:
            self._activity = activity
            self._message = f"Subject {self._trial.subject_index} is {activity}." * is_notable
            self._has_changed.set()

    def note(self, status: SubjectStatus) -> None:
        self._raise_refusal()
        if (len(status.runs), status.restart_count) != (len(self._runs), self.restart_count):
            self._runs, self.restart_count = status.runs, status.restart_count
            self._has_changed.set()

    @contextlib.contextmanager
    def being_saved(self) -> Iterator[None]:
        self._saving = asyncio.create_task(self._keep_saving())
        try:
            yield
        finally:
            self._saving.cancel()

    async def save_end(self, execution: Execution) -> None:
        await through_outages(lambda: self._save(execution))

    def _raise_refusal(self) -> None:
        """Raise ConflictError if the store has refused a write, as the trial is lost or deleted."""
        if self._saving and self._saving.done():
            self._saving.result()

    async def _keep_saving(self) -> None:
        while await self._has_changed.wait():
            self._has_changed.clear()
            try:
                await self._save(Execution(runs=self._runs, activity=self._activity), self._message)
            except StoreError:
                self._has_changed.set()
                await asyncio.sleep(_RETRY_SECONDS)

    async def _save(self, latest: Execution, message: str = "") -> None:
        execution = deepcopy(self._claim)
        execution.MergeFrom(known.record(latest))
        await self._trials.save_execution(
            self._trial, execution, self._claim, self.restart_count, known.text(message)
        )
