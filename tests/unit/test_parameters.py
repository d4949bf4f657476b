"""The search and the launch, with parameters that are not JVM flags."""

import math
import random

import numpy as np
import pytest

from groningen.arms import BASELINE, arm_id
from groningen.cli.options.parsing import parameter_rules
from groningen.config.checks.pipeline import check_config
from groningen.config.confirming import confirmation_of
from groningen.config.files.formats import refuse_unknown_fields
from groningen.config.parameters import values_of
from groningen.errors import ConfigError
from groningen.parameters.catalogue import Entry
from groningen.parameters.space import Features, Space
from groningen.scoring.fitness import needed_metrics
from groningen.services.executor.output.digest import OutputReader
from groningen.services.hypothesizer.kernel import Kernel
from groningen.services.hypothesizer.servicer import Hypothesizer
from groningen.v1.config_pb2 import ScoringConfig
from groningen.v1.hypothesizer_pb2 import (
    ProposeGenerationRequest,
    RankCandidatesRequest,
    SearchHistory,
)
from groningen.v1.jvm_pb2 import SearchSpace
from groningen.v1.verdict_pb2 import OUTCOME_IMPROVED
from tests.support.simulation import Subject, make_config, simulate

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


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1..6", "1 2 3 4 5 6"),
        ("1..64", "1 2 3 4 6 8 12 16 24 32 48 64"),
        ("10..500", "10 15 20 30 40 60 80 100 150 200 300 400 500"),
        ("40..100", "40 45 50 55 60 65 70 75 80 85 90 95 100"),
        ("0.3..0.8", "0.3 0.35 0.4 0.45 0.5 0.55 0.6 0.65 0.7 0.75 0.8"),
        ("-1..1:0.5", "-1 -0.5 0 0.5 1"),
        ("8k..32k", "8k 12k 16k 24k 32k"),
        ("a, ../b,a", "a ../b"),
    ],
)
def test_a_parameters_values_are_round(text, values):
    (rule,) = parameter_rules([f"x={text}"], [])
    assert values_of(rule) == values.split()


@pytest.mark.parametrize(
    ("text", "word", "message"),
    [
        ("x=1..8", "-Dx={x}", "--baseline x=1"),
        ("x=8..1", "-Dx={x}", "must rise"),
        ("x=a..z", "-Dx={x}", "needs numbers"),
        ("x=0..9:0.001", "-Dx={x}", "more than 4096"),
        ("x=a", "-Dx={x}", "at least two"),
        ("x=a,,b", "-Dx={x}", "printable"),
        ("port=1,2", "-Dx={port}", "meaning of its own"),
        ("x=64,128", "-Xmx{x}m", "--range"),
    ],
)
def test_a_parameter_that_cannot_be_searched_is_refused(text, word, message):
    command = {"args": ["java", word, "Job"]}
    config = make_config(command=command, search_space={"parameters": parameter_rules([text], [])})
    with pytest.raises(ConfigError, match=message):
        check_config(config)


def test_the_programs_settings_are_found_in_five_generations_and_confirmed_again():
    rules = parameter_rules(["threads=1..64", f"codec={','.join(CODECS[:6])}"], ["threads=1"])
    sections = {"search_space": {"parameters": rules}, "scoring": {"goal": "GOAL_THROUGHPUT"}}
    sections["command"] = {"args": ["java", "Job", "{threads}", "{codec}"]}

    def seconds(values):
        codec = CODECS.index(values.get("codec", "none"))
        return seconds_of({"threads": int(values.get("threads", 1)), "codec": codec})

    def tamper(trial):
        trial.execution.wall_seconds *= seconds(trial.execution.requested_parameters)

    states = [simulate(Subject(tamper=tamper), seed, **sections) for seed in range(3)]
    verdicts = [each.group.verdict for each in states]
    assert max(each.tested.generation_count for each in verdicts) <= 5
    assert max(seconds(each.parameters) for each in verdicts) < 0.7 * 1.2

    config = confirmation_of(states[0].group, ScoringConfig(), None, None)
    refuse_unknown_fields(config)
    sections["search"] = {"candidates": config.search.candidates, "confirm_only_block_count": 6}
    again = simulate(Subject(tamper=tamper), 1, **sections).group.verdict
    assert (again.outcome, again.command) == (OUTCOME_IMPROVED, verdicts[0].command)


@pytest.mark.parametrize(
    ("line", "is_echo"),
    [
        ("rows={}", True),
        ('{{"Rows": "{}"}}', True),
        ("Processed {} rows", False),
        ("arrows={}", False),
    ],
)
def test_only_a_line_that_states_a_setting_may_differ_by_its_value(line, is_echo):
    digests = []
    for value in ("100", "10"):
        (reader := OutputReader()).feed(line.format(value).encode())
        digests.append(reader.digest({"rows": value}))
    assert (digests[0] == digests[1]) == is_echo
