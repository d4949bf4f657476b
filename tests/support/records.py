"""Records that tests of single services start from."""

import contextlib

from groningen.errors import ConflictError
from groningen.store.groups import GroupRecords
from groningen.v1.pipeline_pb2 import PIPELINE_STATE_RUNNING, Pipeline
from groningen.v1.trial_pb2 import PURPOSE_SEARCH, Trial


async def stored_pipeline(store):
    """Store and return a pipeline that no console runs."""
    pipeline = Pipeline(id="p", version=1, state=PIPELINE_STATE_RUNNING, scope="unconducted")
    pipeline.groups.add(name="default")
    with contextlib.suppress(ConflictError):
        await store.pipelines.create(pipeline, [])
    return pipeline


async def planned_trial(store, number=1, deadline_seconds=60, **fields):
    """Store a trial as the console would."""
    pipeline = await stored_pipeline(store)
    fields = {"purpose": PURPOSE_SEARCH, "arm_id": "candidate", "group": "default"} | fields
    trial = Trial(pipeline_id=pipeline.id, number=number, **fields)
    trial.deadline.FromMilliseconds(round(1000 * deadline_seconds))
    await store.groups.save(pipeline, 0, GroupRecords(pipeline.groups[0], trials=[trial]), [])
    return trial


def young_pauses(first, count):
    """Return `count` lines of a G1 log, in which pause n takes 1 + n % 7 ms."""
    return "".join(
        f"[{n / 10:.3f}s][info][gc] GC({n}) Pause Young (Normal) (G1 Evacuation Pause) "
        f"30M->10M(64M) {1 + n % 7}.000ms\n"
        for n in range(first, first + count)
    ).encode()
