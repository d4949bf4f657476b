"""What the procedure can ask for next."""

from collections.abc import Sequence
from dataclasses import dataclass

from groningen.v1.pipeline_pb2 import Failure
from groningen.v1.trial_pb2 import Purpose, Run, Trial


@dataclass(frozen=True)
class AddBaselineBlock:
    purpose: Purpose.ValueType
    trial_count: int


@dataclass(frozen=True)
class AddTrial:
    trial: Trial


@dataclass(frozen=True)
class RunTrial:
    """Start it unless it has started, and wait for news of it."""

    trial: Trial


@dataclass(frozen=True)
class ValidateTrial:
    trial: Trial


@dataclass(frozen=True)
class ProbeJvm:
    """Profile the JVM of this run, and check the owner's rules against it."""

    run: Run
    # Every run of the probe; none if that hasn't ended yet.
    finished_runs: Sequence[Run]


@dataclass(frozen=True)
class BuildSpace:
    pass


@dataclass(frozen=True)
class Breed:
    max_candidate_count: int


@dataclass(frozen=True)
class EndSearch:
    pass


@dataclass(frozen=True)
class HoldFinals:
    """Run the best of these arms again; of all arms if there are none."""

    among: Sequence[str]
    finalist_count: int


@dataclass(frozen=True)
class ChooseWinner:
    among: Sequence[str]


@dataclass(frozen=True)
class ConfirmHandPicked:
    pass


@dataclass(frozen=True)
class JudgeConfirmation:
    """End with a verdict, or add a block."""

    out_of_time: bool


@dataclass(frozen=True)
class Fail:
    failure: Failure


# These move a trial along, and store nothing of the console's.
TrialAction = RunTrial | ValidateTrial
PlanAction = (
    AddBaselineBlock
    | AddTrial
    | ProbeJvm
    | BuildSpace
    | Breed
    | EndSearch
    | HoldFinals
    | ChooseWinner
    | ConfirmHandPicked
    | JudgeConfirmation
    | Fail
)
Action = TrialAction | PlanAction
