import pytest

from groningen.v1 import pipeline_pb2 as pb
from groningen.v1.trial_pb2 import INVALID_REASON_IDLE, INVALID_REASON_LOST, Trial
from tests.support.excuses import FREEZE, FULL_DISK, KILL, Fault, is_explained

STOPPED, SUSPENDED = "its executor stopped before it ended", "the executor was suspended"
EVENTS = [
    pb.Event(kind=pb.EVENT_KIND_TRIAL_STARTED, trial_number=1, time={"seconds": 100}),
    pb.Event(kind=pb.EVENT_KIND_TRIAL_ENDED, trial_number=1, time={"seconds": 110}),
]


def lost(detail, reason=INVALID_REASON_LOST):
    return Trial(
        number=1, execution={"executor": "e"}, validity={"reason": reason, "detail": detail}
    )


@pytest.mark.parametrize(
    ("trial", "fault", "is_excused"),
    [
        (lost(STOPPED), Fault("executor", KILL, 105, 108), True),
        (lost(STOPPED), Fault("executor", KILL, 90, 95), False),
        (lost(STOPPED), Fault("executor", KILL, 111, 115), False),
        (lost(STOPPED), Fault("redis", KILL, 105, 108), False),
        (lost(STOPPED), Fault("executor", FREEZE, 105, 108), False),
        (lost(SUSPENDED), Fault("executor", FREEZE, 105, 109), True),
        (lost(SUSPENDED), Fault("executor", FREEZE, 105, 105.2), False),
        (lost(SUSPENDED), Fault("executor", KILL, 105, 109), False),
        (lost("the disk of /state is full"), Fault("disk", FULL_DISK, 50, 101), True),
        (lost("its GC log lacks 2 collections"), Fault("executor", KILL, 105, 108), False),
        (lost(STOPPED, INVALID_REASON_IDLE), Fault("executor", KILL, 105, 108), False),
    ],
)
def test_the_audit_excuses_only_what_a_fault_explains(trial, fault, is_excused):
    assert is_explained(trial, EVENTS, [fault]) == is_excused


def test_no_fault_of_another_executor_explains_a_loss():
    assert not is_explained(lost(STOPPED), EVENTS, [Fault("executor", KILL, 105, 108)], {"e"})
