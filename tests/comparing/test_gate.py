"""What passes a CI gate, by the exit status and in JUnit."""

import pytest
import typer
from junitparser import JUnitXml

from groningen.cli.main import app
from groningen.cli.views.pipeline import report_ending
from groningen.errors import GroningenError
from groningen.formatting.junit import as_junit
from groningen.tracing.model import fit_model
from groningen.tracing.stored_model import write_model
from groningen.tracing.table_csv import write_csv
from groningen.v1.pipeline_pb2 import Pipeline
from tests.support.traced import table


def group(outcome, has_metric):
    if not outcome:
        return {"name": "none"}
    row = {"metric": "wall_time", "margin": 0.05, "outcome": f"OUTCOME_{outcome}"}
    return {"name": outcome, "verdict": {"outcome": row["outcome"], "metrics": [row] * has_metric}}


def status_of(pipeline, allows_inconclusive):
    try:
        report_ending(pipeline, True, allows_inconclusive)
    except typer.Exit as ending:
        return ending.exit_code
    except GroningenError as error:
        return error.exit_status
    return 0


@pytest.mark.parametrize(
    ("state", "outcomes", "has_metric", "statuses"),
    [
        ("FINISHED", ["UNCHANGED", "IMPROVED"], True, (0, 0)),
        ("FINISHED", ["UNCHANGED", "INCONCLUSIVE"], True, (4, 0)),
        ("FINISHED", ["INCONCLUSIVE"], False, (4, 0)),
        ("FINISHED", ["INCONCLUSIVE", "REGRESSED"], True, (3, 3)),
        ("STOPPED", ["INCONCLUSIVE"], True, (4, 4)),
        *((state, ["UNCHANGED", ""], True, (1, 1)) for state in ("STOPPED", "FAILED", "PAUSED")),
    ],
)
def test_only_what_was_shown_to_be_sound_passes(state, outcomes, has_metric, statuses):
    groups = [group(each, has_metric) for each in outcomes]
    pipeline = Pipeline(state=f"PIPELINE_STATE_{state}", groups=groups)
    for allows_inconclusive, status in zip((False, True), statuses, strict=True):
        assert status_of(pipeline, allows_inconclusive) == status
        report = JUnitXml.fromstring(as_junit(pipeline, allows_inconclusive).encode())
        assert bool(report.failures + report.errors) == bool(status)


def test_an_inconclusive_check_of_traces_passes_only_if_allowed(tmp_path, capsys):
    (model := tmp_path / "model.json").write_text(write_model(fit_model(table())))
    (runs := tmp_path / "runs.csv").write_text(write_csv(table("busier")))
    args = ["trace", "check", str(model), "--traces", str(runs)]
    assert app(args, standalone_mode=False) == 4
    assert "INCONCLUSIVE" in capsys.readouterr().out
    assert not app([*args, "--allow-inconclusive"], standalone_mode=False)
