"""Sync modes, updates and added candidates."""

import pytest

from groningen.cli.running.config_loader import ConfigLoader
from groningen.config.files.formats import encode
from groningen.errors import ConfigError, ConflictError, GroningenError
from groningen.hotspot.flags import HEAP, merged_settings
from groningen.sizes import MIB, parse_size
from groningen.v1.trial_pb2 import PURPOSE_SEARCH
from groningen.v1.verdict_pb2 import OUTCOME_IMPROVED
from tests.support.site import PARALLEL, job_config, listed


def paced(mode="RELEASE_AFTER", **sections):
    sync = {"mode": f"SYNC_MODE_{mode}"} | sections.pop("sync", {})
    return job_config(sync=sync, budget={"max_trial_count": 50}, **sections)


async def after_generation_one(site, config):
    created = await site.client.create_pipeline(config)
    await site.until_waiting(created.id, "the release of generation 1")
    return created.id


async def run_freely(site, pipeline_id):
    await site.client.release_generation(pipeline_id, 1000)
    return (await site.client.wait(pipeline_id)).groups[0]


async def search_trials(site, pipeline_id):
    return [t async for t in site.client.trials(pipeline_id) if t.purpose == PURPOSE_SEARCH]


async def test_release_after_waits_once_a_generation_has_run(site):
    pipeline_id = await after_generation_one(site, paced())
    assert len(await listed(site.client.generations(pipeline_id))) == 1
    assert PARALLEL in (await site.client.get_pipeline(pipeline_id)).groups[0].progress.best_flags
    for _ in range(2):
        await site.client.release_generation(pipeline_id, 1)
    waiting = await site.until_waiting(pipeline_id, "the release of generation 2")
    assert waiting.groups[0].progress.awaited_generation_number == 2
    with pytest.raises(GroningenError, match="isn't RELEASE_AND_END"):
        await site.client.end_generation(pipeline_id, 1)
    assert (await run_freely(site, pipeline_id)).verdict.outcome == OUTCOME_IMPROVED


async def test_release_and_end_brackets_each_generation(site):
    pipeline_id = await after_generation_one(site, paced("RELEASE_AND_END"))
    assert await search_trials(site, pipeline_id) == []
    with pytest.raises(GroningenError, match="hasn't been released"):
        await site.client.end_generation(pipeline_id, 1)
    await site.client.release_generation(pipeline_id, 1)
    await site.until_waiting(pipeline_id, "the end of generation 1")
    first_count = len(await search_trials(site, pipeline_id))

    site.driver.seconds_for = lambda trial: None
    await site.client.end_generation(pipeline_id, 1)
    await site.client.release_generation(pipeline_id, 2)
    await site.until_held()
    await site.client.end_generation(pipeline_id, 2)
    site.driver.finish()
    await site.until_waiting(pipeline_id, "the release of generation 3")
    assert len(await search_trials(site, pipeline_id)) == first_count + 1


async def test_generations_that_are_ended_before_they_run_cost_the_search_nothing(site):
    pipeline_id = await after_generation_one(site, paced("RELEASE_AND_END"))
    await site.client.pause_pipeline(pipeline_id)
    await site.client.release_generation(pipeline_id, 8)
    await site.client.end_generation(pipeline_id, 7)
    await site.client.resume_pipeline(pipeline_id)
    await site.until_waiting(pipeline_id, "the end of generation 8")
    first, *_, last = await listed(site.client.generations(pipeline_id))
    assert last.arm_ids == first.arm_ids
    assert len(await search_trials(site, pipeline_id)) == 1 + len(first.arm_ids)


async def test_an_update_mends_an_early_failure(site):
    wrong = job_config(search_space={"flags": [{"name": "NoSuchFlag", "pin": "1"}]})
    failed = await site.client.wait((await site.client.create_pipeline(wrong)).id)
    assert "NoSuchFlag" in failed.groups[0].failure.message
    await site.client.update_pipeline(failed.id, job_config())
    await site.client.resume_pipeline(failed.id)
    assert (await site.client.wait(failed.id)).groups[0].verdict.outcome == OUTCOME_IMPROVED


async def test_a_stop_heeds_an_update_that_no_generation_has_seen(site):
    pipeline_id = await after_generation_one(site, paced())
    await site.client.update_pipeline(
        pipeline_id, paced(search_space={"collectors": ["COLLECTOR_G1"]})
    )
    await site.client.stop_pipeline(pipeline_id)
    (group,) = (await site.client.wait(pipeline_id)).groups
    assert (group.config_revision, PARALLEL in group.verdict.flags) == (2, False)


async def test_a_generation_ends_by_itself_at_its_cap(site):
    config = paced("RELEASE_AND_END", sync={"max_generation_time": {"seconds": 1}})
    pipeline_id = await after_generation_one(site, config)
    await site.client.release_generation(pipeline_id, 1)
    assert await site.until_waiting(pipeline_id, "the release of generation 2")


async def test_an_update_binds_the_next_generation_and_the_verdict(site):
    pipeline_id = await after_generation_one(site, paced())
    earlier_count = len(await search_trials(site, pipeline_id))
    rule = {"name": "Xmx", "range": {"low": "200m", "high": "300m"}}
    changed = paced(search_space={"flags": [rule]})
    for _ in range(2):
        assert (await site.client.update_pipeline(pipeline_id, changed, 1)).config_revision == 2
    with pytest.raises(ConflictError, match="at revision 2"):
        await site.client.update_pipeline(pipeline_id, paced(), 1)

    group = await run_freely(site, pipeline_id)
    later = [t.execution.requested_flags for t in await search_trials(site, pipeline_id)]
    for flags in filter(None, [*later[earlier_count:], group.verdict.flags]):
        assert 200 * MIB <= parse_size(merged_settings(flags)[HEAP]) <= 300 * MIB
    assert group.verdict.outcome == OUTCOME_IMPROVED
    revisions = [each.config_revision async for each in site.client.generations(pipeline_id)]
    assert revisions[:2] == [1, 2]
    assert not (await site.client.get_config(pipeline_id, 1)).search_space.flags


async def test_a_change_that_it_cannot_take_keeps_the_old_configuration(site):
    pipeline_id = await after_generation_one(site, paced())
    other = paced(command={"args": ["java", "Other"], "working_directory": "/"}, search={"seed": 1})
    with pytest.raises(ConfigError) as refusal:
        await site.client.update_pipeline(pipeline_id, other)
    assert dict(refusal.value.violations).keys() == {"command.args", "search.seed"}

    unknown = paced(search_space={"flags": [{"name": "NoSuchFlag", "pin": "1"}]})
    with pytest.raises(ConfigError, match="has no flag NoSuchFlag"):
        await site.client.update_pipeline(pipeline_id, unknown)
    below_the_floor = paced(search_space={"flags": [{"name": "Xmx", "pin": "8m"}]})
    await site.client.update_pipeline(pipeline_id, below_the_floor)
    group = await run_freely(site, pipeline_id)
    assert (group.config_revision, group.verdict.outcome) == (1, OUTCOME_IMPROVED)
    assert "Revision 1 stays, as 2 can't be used" in await site.messages(pipeline_id)
    with pytest.raises(GroningenError, match="it is finished"):
        await site.client.update_pipeline(pipeline_id, paced())


@pytest.mark.parametrize("algorithm", ["ALGORITHM_GUIDED", "ALGORITHM_PLAIN"])
async def test_an_added_candidate_is_tried_next_and_a_bad_one_is_named(site, algorithm):
    pipeline_id = await after_generation_one(site, paced(search={"algorithm": algorithm}))
    wanted = [PARALLEL, "-Xmx77m"]
    for _ in range(2):
        await site.client.add_candidate(pipeline_id, wanted)
    for flag, complaint in (("-jar", "only -Xmx"), ("-XX:+NoSuchFlag", "has no flag")):
        with pytest.raises(ConfigError, match=complaint):
            await site.client.add_candidate(pipeline_id, [flag])
    await site.client.release_generation(pipeline_id, 1)
    await site.until_waiting(pipeline_id, "the release of generation 2")
    tried = [t.execution.requested_flags for t in await search_trials(site, pipeline_id)]
    assert tried.count(wanted) == 1


async def test_a_bad_candidate_that_came_before_the_jvm_was_known_draws_a_warning(site):
    site.driver.seconds_for = lambda trial: None
    created = await site.client.create_pipeline(job_config())
    await site.client.add_candidate(created.id, ["-XX:+NoSuchFlag"])
    site.driver.finish()
    assert (await site.client.wait(created.id)).groups[0].verdict.outcome == OUTCOME_IMPROVED
    assert "-XX:+NoSuchFlag isn't tried" in await site.messages(created.id)


async def test_an_update_stands_until_the_source_changes(site, tmp_path):
    site.driver.seconds_for = lambda trial: None

    async def budget_after_start_with(count):
        config = job_config(id="job", budget={"max_trial_count": count})
        (file := tmp_path / "job.json").write_bytes(encode(config, "json"))
        await ConfigLoader(str(file)).create(site.client)
        return (await site.client.get_pipeline("job")).config.budget.max_trial_count

    async def update_to(count):
        await site.client.update_pipeline("job", job_config(budget={"max_trial_count": count}))

    assert await budget_after_start_with(20) == 20
    await update_to(30)
    assert await budget_after_start_with(20) == 30
    assert await budget_after_start_with(30) == 30
    await update_to(40)
    assert await budget_after_start_with(30) == 40
    assert await budget_after_start_with(20) == 20
