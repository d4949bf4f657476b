"""What the procedure can ask for next."""

from collections.abc import Sequence
from dataclasses import dataclass

from groningen.v1.config_pb2 import ScoringConfig
from groningen.v1.launch_pb2 import INJECTION_UNSPECIFIED, Injection
from groningen.v1.pipeline_pb2 import Failure
from groningen.v1.trace_pb2 import TRACING_UNSPECIFIED, Tracing
from groningen.v1.trial_pb2 import Purpose, Run, Trial
from groningen.v1.validator_pb2 import TraceStep


@dataclass(frozen=True)
class AddBlock:
    purpose: Purpose.ValueType
    arm_ids: Sequence[str]
    input: str = ""
    tracing: Tracing.ValueType = TRACING_UNSPECIFIED
    injection: Injection.ValueType = INJECTION_UNSPECIFIED


@dataclass(frozen=True)
class AddTrial:
    trial: Trial


@dataclass(frozen=True)
class RunTrials:
    """Start those that haven't started, and wait for news."""

    trials: Sequence[Trial]


@dataclass(frozen=True)
class StopTrial:
    trial: Trial


@dataclass(frozen=True)
class Wait:
    """For a change to the pipeline. The time counts against the budget only if it has a bound."""

    reason: str
    generation_number: int = 0
    seconds: float | None = None


@dataclass(frozen=True)
class Place:
    """Find the group an executor, or wait for one."""


@dataclass(frozen=True)
class QueueBlock:
    """Ask the scheduler for a host for the last block."""


@dataclass(frozen=True)
class AwaitHost:
    pass


@dataclass(frozen=True)
class TakeHost:
    """Have the executor that the block was given check the group."""


@dataclass(frozen=True)
class LeaveHost:
    pass


@dataclass(frozen=True)
class LoseTrial:
    """Its block has been taken off its executor."""

    trial: Trial


@dataclass(frozen=True)
class RestartBlock:
    """So that none of the last block's measurements so far counts."""

    reason: str
    is_disturbed: bool = False


@dataclass(frozen=True)
class Restore:
    """Have a managed group's subjects put back on their own flags, and wait for news."""

    heeds_hours: bool


@dataclass(frozen=True)
class Pause:
    """The whole pipeline, lest it do harm."""

    reason: str


@dataclass(frozen=True)
class SettleScoring:
    scoring: ScoringConfig


@dataclass(frozen=True)
class Done:
    pass


@dataclass(frozen=True)
class ClearFailure:
    """Go on after a failure."""


@dataclass(frozen=True)
class GiveUp:
    """Stop with no verdict."""


@dataclass(frozen=True)
class TakeSnapshot:
    """Of the pipeline's latest configuration."""


@dataclass(frozen=True)
class TakeCandidate:
    """The next of those that were added."""


@dataclass(frozen=True)
class ValidateTrial:
    trial: Trial


@dataclass(frozen=True)
class ProbeJvm:
    """Profile the JVM of this run, and check the owner's rules against it."""

    run: Run
    # The run's trial; None if that hasn't ended yet.
    probe: Trial | None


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
class PrepareArm:
    """Profile the JVM of a comparison's arm, and dry-run its flags."""

    arm_id: str
    probe: Trial


@dataclass(frozen=True)
class JudgeComparison:
    """End with a verdict, or add a block."""

    out_of_time: bool


@dataclass(frozen=True)
class PrepareTrace:
    """Profile the JVM, and see that it has method timing."""

    probe: Trial


@dataclass(frozen=True)
class AnalyzeTraces:
    step: TraceStep.ValueType


@dataclass(frozen=True)
class Fail:
    failure: Failure


# These wait on other processes, which store the result.
WaitingAction = RunTrials | StopTrial | ValidateTrial | Wait | Place | Restore | Pause | Done
FleetAction = QueueBlock | AwaitHost | TakeHost | LeaveHost | LoseTrial
PlanAction = (
    AddBlock
    | RestartBlock
    | AddTrial
    | ProbeJvm
    | SettleScoring
    | BuildSpace
    | Breed
    | EndSearch
    | HoldFinals
    | ChooseWinner
    | ConfirmHandPicked
    | JudgeConfirmation
    | PrepareArm
    | JudgeComparison
    | PrepareTrace
    | AnalyzeTraces
    | Fail
    | ClearFailure
    | GiveUp
    | TakeSnapshot
    | TakeCandidate
)
Action = WaitingAction | FleetAction | PlanAction
TuningAction = Breed | EndSearch | HoldFinals | ChooseWinner | ConfirmHandPicked | JudgeConfirmation
