"""What a failure shows of a program's output."""

from groningen.services.console.conductor.failures import output_of
from groningen.v1.trial_pb2 import Trial


def test_a_deep_stack_trace_does_not_hide_its_exception_or_its_cause():
    frames = "".join(f"\n\tat shop.Main.step{number}(Main.java)" for number in range(30))
    printed = f"Exception in thread a.Failure{frames}\nCaused by: a.NoTable{frames}\n\t... 3 more"
    lines = output_of(Trial(execution={"stderr_tail": printed})).splitlines()
    assert lines[::5] == ["Exception in thread a.Failure", "Caused by: a.NoTable"]
    assert lines[3:5] == ["\tat shop.Main.step2(Main.java)", "\t..."]
