"""The executor is handed both arms of a paired block at once, and runs them one after the other."""

import asyncio

import pytest

from groningen.errors import UnavailableError
from groningen.services.console.web.history import histories
from groningen.services.console.web.subjects import subjects_of
from groningen.v1.executor_pb2 import StartBlockRequest, TrialSpec
from groningen.v1.trial_pb2 import INVALID_REASON_CRASH, INVALID_REASON_LOST, PURPOSE_COMPARISON
from groningen.v1.verdict_pb2 import OUTCOME_IMPROVED
from tests.support.site import PARALLEL, job_config, listed
from tests.support.waiting import eventually

COMPARISON = job_config(comparison={"after": {"flags": [PARALLEL]}, "block_count": 6}, budget=None)


async def begin_block(site):
    """Return a comparison that is held in its first block, and the two trials of that block."""
    site.driver.seconds_for = lambda trial: None if trial.purpose == PURPOSE_COMPARISON else 0
    created = await site.client.create_pipeline(COMPARISON)
    await site.until_held()
    _, first, second = await listed(site.client.trials(created.id))
    return created, first, second


async def test_a_pause_lets_the_block_finish_and_its_arms_never_overlap(site):
    created, first, second = await begin_block(site)
    assert first.block_number == second.block_number
    assert first.HasField("execution") and not second.HasField("execution")

    await site.client.pause_pipeline(created.id)
    site.driver.finish()
    await site.until_waiting(created.id, "a resume")
    assert [t.validity.valid for t in await listed(site.client.trials(created.id))] == [True] * 3

    await site.client.resume_pipeline(created.id)
    assert (await site.client.wait(created.id)).groups[0].verdict.outcome == OUTCOME_IMPROVED
    assert site.driver.most_running == 1


async def test_a_failed_arm_stops_the_rest_of_its_block(site):
    def crash(trial):
        trial.execution.exit_status = int(trial.number == 2)

    site.driver.tamper = crash
    site.driver.seconds_for = lambda trial: None if trial.number == 3 else 0
    created = await site.client.create_pipeline(COMPARISON)
    (group,) = (await site.client.wait(created.id)).groups
    assert "failed in trial 2" in group.failure.message
    reasons = [each.validity.reason for each in await listed(site.client.trials(created.id))]
    assert reasons[1:] == [INVALID_REASON_CRASH, INVALID_REASON_LOST] and not site.driver.running


async def test_a_subject_shows_its_running_trial_and_not_the_queued_one(site):
    created, first, _ = await begin_block(site)
    (history,) = await histories(site.client, created)
    (subject,) = subjects_of(history)
    assert (subject.health.text, subject.latest_trial_number) == ("In a trial", first.number)


async def test_a_draining_executor_refuses_a_block_only_once_its_running_trial_has_ended(site):
    created, first, second = await begin_block(site)
    executor, config = site.driver.executor, created.groups[0].config
    reminder = StartBlockRequest(
        trials=[TrialSpec(trial=e, config=config) for e in (first, second)]
    )
    (block,) = executor._blocks.values()
    draining = asyncio.create_task(executor.drain(60))

    async def has_dropped_the_second():
        return second.number not in block.tasks

    await eventually(has_dropped_the_second)
    await executor.StartBlock(reminder, None)
    assert list(block.tasks) == [first.number]

    site.driver.finish()
    await draining
    with pytest.raises(UnavailableError):
        await executor.StartBlock(reminder, None)
