"""The search and the launch, with parameters that are not JVM flags."""

import math
import random

import numpy as np
import pytest

from groningen.arms import BASELINE, arm_id
from groningen.parameters.catalogue import Entry
from groningen.parameters.space import Features, Space
from groningen.scoring.fitness import needed_metrics
from groningen.services.hypothesizer.kernel import Kernel
from groningen.services.hypothesizer.servicer import Hypothesizer
from groningen.v1.hypothesizer_pb2 import (
    ProposeGenerationRequest,
    RankCandidatesRequest,
    SearchHistory,
)
from groningen.v1.jvm_pb2 import SearchSpace
from tests.support.simulation import make_config

CODECS = ["none", "gzip", "bzip2", "snappy", "lz4", "zstd", "brotli"]


def space_of(*entries):
    space = SearchSpace(genes=[entry.gene() for entry in entries])
    for gene, entry in zip(space.genes, entries, strict=True):
        gene.values[:] = entry.all_values()
    return space


def seconds_of(settings):
    """Eight threads and zstd are best, and the cache does nothing."""
    threads = 1 + 0.15 * math.log2(settings.get("threads", 1) / 8) ** 2
    return threads * (0.7 if settings.get("codec") == CODECS.index("zstd") else 1)


@pytest.mark.parametrize("cautious", [False, True])
async def test_the_search_optimises_a_space_with_no_jvm_flag(cautious):
    space = space_of(
        Entry("threads", "integer", range=(1, 64), scale="doubling"),
        Entry("codec", "label", labels=CODECS),
        Entry("cache", "boolean"),
        Entry("cache_size", "size", range=("1m", "64m"), needs="cache"),
    )
    search = {"cautious": cautious, "stagnant_generation_count": 0, "population_size": 6}
    config = make_config(scoring={"goal": "GOAL_THROUGHPUT"}, search=search)
    config.search.seed = 1
    history, rng = SearchHistory(config=config, space=space), random.Random(0)
    hypothesizer = Hypothesizer(Space)

    def measure(name, settings):
        metrics = dict.fromkeys(needed_metrics(config.scoring), 1.0)
        metrics["wall_time"] = seconds_of(settings) * rng.gauss(1, 0.01)
        number = len(history.observations) + 1
        history.observations.add(arm_id=name, trial_number=number, metrics=metrics)

    for _ in range(6):
        measure(BASELINE, {})
        request = ProposeGenerationRequest(history=history)
        generation = history.generations.add()
        for each in (await hypothesizer.ProposeGeneration(request, None)).candidates:
            generation.arm_ids.append(name := arm_id(each.settings))
            history.candidates[name].CopyFrom(each)
            measure(name, each.settings)

    request = RankCandidatesRequest(history=history, block_count=10, max_result_count=1)
    (best,) = (await hypothesizer.RankCandidates(request, None)).candidates
    assert best.candidate.settings == {"threads": 8, "codec": CODECS.index("zstd")}


def test_the_kernel_tells_every_label_from_every_other():
    kernel = Kernel(Space(space_of(Entry("codec", "label", labels=CODECS))))
    arms = [{"codec": index} for index in range(len(CODECS))]
    points = kernel.embed(arms, [Features()] * len(arms))
    covariance = kernel.covariance(points, points).minor
    between = covariance[~np.eye(len(CODECS), dtype=bool)]
    assert between == pytest.approx(between[0])
    assert between[0] < covariance.diagonal().min() / 2
