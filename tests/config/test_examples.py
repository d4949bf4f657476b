"""The configurations that the docs offer."""

from pathlib import Path

import pytest

from groningen.cli.main import app

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["canaries", "comparison", "kubernetes", "trace"])
def test_an_example_is_valid(name, capsys):
    assert not app(["config", "check", f"{ROOT}/examples/{name}.yaml"], standalone_mode=False)
    assert capsys.readouterr().err == ""
