"""The next generation. One history and one seed give one answer."""

import math
import random

from groningen.arms import arm_id
from groningen.config.groups import is_server
from groningen.scoring.metrics import PEAK_MEMORY, WALL_TIME
from groningen.services.hypothesizer import guided, unguided, warm_start
from groningen.services.hypothesizer.beliefs import Beliefs
from groningen.services.hypothesizer.explanation import importances
from groningen.services.hypothesizer.ranking import best_measured
from groningen.v1 import config_pb2
from groningen.v1.hypothesizer_pb2 import ProposeGenerationResponse, SearchHistory
from groningen.v1.jvm_pb2 import Candidate

_ALGORITHMS = {
    config_pb2.ALGORITHM_GUIDED: guided.next_generation,
    config_pb2.ALGORITHM_PLAIN: unguided.plain_generation,
    config_pb2.ALGORITHM_RANDOM: unguided.random_generation,
}
# A leader that is ahead by less than this is no progress.
_NEGLIGIBLE_GAIN = 0.005
# Noise alone must hardly ever carry a trial past a cutoff.
_CUTOFF_DEVIATIONS = 3.5
_MIN_CUTOFF_MARGIN = 0.25


def propose(history: SearchHistory) -> ProposeGenerationResponse:
    beliefs, search = Beliefs(history), history.config.search
    response = ProposeGenerationResponse(notice=_notice(history))
    if beliefs.measured.arms:
        response.leaders.extend(best_measured(beliefs))
        response.importances.extend(importances(beliefs))
    if _is_stagnant(beliefs) and not beliefs.untried_hand_picked:
        response.stop_reason = "it has stopped finding better candidates"
        return response
    rng = random.Random(f"{search.seed}:generation:{len(history.generations)}")
    breed = _ALGORITHMS.get(search.algorithm, guided.next_generation)
    response.candidates.extend(Candidate(settings=each) for each in breed(beliefs, rng))
    if not response.candidates:
        response.stop_reason = "no candidate is left that promises more"
    elif breed is guided.next_generation and not is_server(history.config):
        response.cutoffs.update(cutoffs(beliefs))
    return response


def cutoffs(beliefs: Beliefs) -> dict[str, float]:
    """A candidate can't win well past a guardrail, or well behind in the one metric that counts."""
    found = {}
    for name in (WALL_TIME, PEAK_MEMORY):
        most = beliefs.limits.get(name, math.inf)
        if beliefs.weights.keys() == {name}:
            most = min(most, -beliefs.measured.worth.max(initial=0.0))
        if most < math.inf:
            margin = max(_MIN_CUTOFF_MARGIN, _CUTOFF_DEVIATIONS * beliefs.noise(name))
            found[name] = math.exp(beliefs.baseline_level(name) + most + margin)
    return found


def _is_stagnant(beliefs: Beliefs) -> bool:
    """Whether a candidate as good as today's best was already there that many generations ago."""
    history, measured = beliefs.history, beliefs.measured
    patience = history.config.search.stagnant_generation_count
    if not patience or len(history.generations) <= patience:
        return False
    early = {name for each in history.generations[:-patience] for name in each.arm_ids}
    is_early = [arm_id(arm) in early for arm in measured.arms]
    best, best_early = (
        w.max(initial=-math.inf) for w in (measured.worth, measured.worth[is_early])
    )
    return bool(best_early >= best - _NEGLIGIBLE_GAIN)


def _notice(history: SearchHistory) -> str:
    if history.generations or not history.HasField("earlier"):
        return ""
    if objection := warm_start.objection(history):
        return f"The warm start is set aside, as it seems to be of another program: {objection}."
    return f"Starting from {len(history.earlier.observations)} trials of the earlier pipeline."
