"""A released interface still works, and data stored by a release can still be read."""

import gzip
import json

import pytest

from groningen.store import open_store
from groningen.store.connection import FORMAT_VERSION
from groningen.v1.verdict_pb2 import OUTCOME_IMPROVED, OUTCOME_REGRESSED
from tests.contracts import stored, surface
from tests.support.site import simulated_site
from tests.support.traced import INPUTS, trace_config, with_recordings


def test_every_command_option_route_and_public_name_is_kept_and_listed():
    promised, present = set(surface.FILE.read_text().splitlines()), set(surface.surface())
    assert sorted(promised - present) == [], "these promises are broken"
    assert sorted(present - promised) == [], "if these are meant to stay, run make contracts"


def trimmed(answer, promised, tolerance=None):
    """Return the answer without the fields that `promised` doesn't have."""
    if isinstance(answer, dict) and isinstance(promised, dict):
        return {
            name: trimmed(each, promised[name], tolerance)
            for name, each in answer.items()
            if name in promised
        }
    if isinstance(answer, list) and isinstance(promised, list) and len(answer) == len(promised):
        return [trimmed(*pair, tolerance) for pair in zip(answer, promised, strict=True)]
    return pytest.approx(answer, abs=tolerance) if isinstance(answer, float) else answer


def assert_kept(command, answer, promised):
    tolerance = None
    if command.startswith("pipeline candidates"):
        # These are estimated anew from the stored trials, so a better model may reorder near ties.
        tolerance = 0.01
        for each in (answer, promised):
            each["candidates"].sort(key=lambda candidate: candidate["flags"])
    assert trimmed(answer, promised, tolerance) == promised, command


@pytest.mark.slow
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
async def test_a_stored_database_gives_the_same_answers_and_goes_on(version, tmp_path):
    _, answers = stored.files_of(version)
    with stored.stored_redis(version) as url:
        async with open_store(url) as store:
            assert await store.outbox.claim(10, 3600) == [stored.DELIVERY]
        async with simulated_site(url, tmp_path) as site:
            for command, promised in json.loads(gzip.decompress(answers.read_bytes())).items():
                assert_kept(command, await stored.answer(site, command), promised)

            with_recordings(site.driver)
            await site.client.resume_pipeline("paused")
            assert (await site.client.wait("paused")).groups[0].verdict.outcome == OUTCOME_IMPROVED
            warm = stored.job_config(search={"warm_start_pipeline_id": "tuned"})
            warmed = await site.client.wait((await site.client.create_pipeline(warm)).id)
            assert warmed.groups[0].verdict.outcome == OUTCOME_IMPROVED
            check = trace_config("slow", inputs=INPUTS[:5], model_pipeline_id="modelled")
            checked = await site.client.wait((await site.client.create_pipeline(check)).id)
            assert checked.groups[0].verdict.outcome == OUTCOME_REGRESSED
