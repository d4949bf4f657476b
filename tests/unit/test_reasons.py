"""Reasons are stored as codes with values, and shown in English."""

import ast
import inspect
import pkgutil
import string
from importlib import import_module
from pathlib import Path

import groningen
from groningen.formatting import templates
from groningen.formatting.reasons import all_templates, fill_texts, render
from groningen.masking.records import masked
from groningen.reasons import make_reason, reason_in, sentences, verbatim
from groningen.v1.control_pb2 import ListTrialSummariesResponse
from groningen.v1.pipeline_pb2 import Failure, Pipeline, SubjectGroup
from groningen.v1.trial_pb2 import TrialSummary, Validity
from groningen.v1.verdict_pb2 import Verdict

PACKAGE = Path(groningen.__file__).parent


def codes_in(node: ast.expr) -> list[str]:
    if isinstance(node, ast.IfExp):
        return codes_in(node.body) + codes_in(node.orelse)
    assert isinstance(node, ast.Constant), f"the code {ast.unparse(node)} must be a literal"
    return [str(node.value)]


def value_names(template: templates.Template) -> frozenset[str | None]:
    if not isinstance(template, str):
        return frozenset(inspect.signature(template).parameters)
    return frozenset(name for _, name, _, _ in string.Formatter().parse(template) if name)


def test_each_code_has_one_template_with_the_same_values_and_each_template_is_used() -> None:
    paths = {*PACKAGE.rglob("*.py"), *(PACKAGE / "services").rglob("*.py")}
    used = {
        (code, frozenset(each.arg for each in node.keywords))
        for source in map(Path.read_text, paths)
        if "make_reason(" in source
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("make_reason")
        for code in codes_in(node.args[0])
    }
    assert used == {(code, value_names(each)) for code, each in all_templates().items()}
    modules = pkgutil.iter_modules(templates.__path__, f"{templates.__name__}.")
    assert sum(len(import_module(each.name).TEMPLATES) for each in modules) == len(used)


def test_texts_are_filled_at_any_depth_and_a_stored_text_stays() -> None:
    old = Verdict(reason="It was stored as text.")
    quoting = Failure(coded_message=sentences(reason_in(old, "reason"), None, verbatim("So.")))
    pipeline = Pipeline(groups=[SubjectGroup(verdict=old), SubjectGroup(failure=quoting)])
    first, second = fill_texts(pipeline).groups
    assert first == SubjectGroup(verdict=old)
    assert second.failure.message == "It was stored as text. So."
    assert not second.HasField("verdict")


def test_a_summary_has_the_start_of_a_long_detail() -> None:
    summary = TrialSummary(validity=Validity(coded_detail=verbatim("x" * 300)))
    page = fill_texts(ListTrialSummariesResponse(summaries=[summary]))
    assert page.summaries[0].validity.detail == "x" * 200


def test_a_reason_of_a_newer_version_shows_its_code_and_values() -> None:
    newer = make_reason("NEWER", count=3, share=0.5, flags=["-Xmx1g"], cause=verbatim("why"))
    assert render(newer) == "NEWER (cause: why, count: 3, flags: ['-Xmx1g'], share: 0.5)"
    assert render(make_reason("SENTENCES", parts=7)) == "SENTENCES (parts: 7)"


def test_values_are_masked_and_codes_are_not() -> None:
    failure = Failure(coded_message=sentences(verbatim("-Dpassword=hunter2"), verbatim("TEXT")))
    shown = masked(fill_texts(failure), frozenset({"TEXT"}))
    assert shown.message == render(shown.coded_message) == "-Dpassword=****** ******"
