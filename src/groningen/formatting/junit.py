"""Writes a comparison as JUnit XML, with a suite per group and a case per deciding metric."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from groningen.config.pipelines import was_stopped
from groningen.formatting import comparisons
from groningen.messages import enum_word, seconds_of
from groningen.v1 import verdict_pb2 as pb
from groningen.v1.pipeline_pb2 import Pipeline, SubjectGroup

# XML can't hold these, even escaped.
_UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def as_junit(pipeline: Pipeline, allows_inconclusive: bool = False) -> str:
    """Return a report in which some test fails exactly when the command's exit status isn't 0."""
    suites = Element("testsuites", name=f"groningen compare {pipeline.id}")
    for group in pipeline.groups:
        seconds = f"{seconds_of(group.progress.elapsed):.3f}"
        suite = SubElement(suites, "testsuite", name=f"groningen.{group.name}", time=seconds)
        suite.extend(_cases(group, allows_inconclusive and not was_stopped(pipeline)))
        if group.HasField("verdict"):
            SubElement(suite, "system-out").text = comparisons.as_markdown(group.verdict)
    for element in (suites, *suites):
        for attribute, tag in _COUNTS.items():
            element.set(attribute, str(len(list(element.iter(tag)))))
    ElementTree.indent(suites)
    text = ElementTree.tostring(suites, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{_UNWRITABLE.sub("?", text)}\n'


def _cases(group: SubjectGroup, allows_inconclusive: bool) -> Iterator[Element]:
    """Yield a group's test cases, under the same names in every run so that CI can track them."""
    runs, verdict = _case(group, "both arms run"), group.verdict
    deciding = [row for row in verdict.metrics if row.HasField("margin")]
    fails_if_open = verdict.outcome == pb.OUTCOME_INCONCLUSIVE and not allows_inconclusive
    if_open = "failure" if fails_if_open else "skipped"
    marks = {pb.OUTCOME_REGRESSED: "failure", pb.OUTCOME_INCONCLUSIVE: if_open}
    if not group.HasField("verdict"):
        message = group.failure.message or "it has no verdict"
        SubElement(runs, "error", message=message).text = group.failure.output
    elif verdict.comparison.fault:
        SubElement(runs, "failure", message=verdict.reason)
    elif verdict.outcome == pb.OUTCOME_INCONCLUSIVE and not any(
        row.outcome == pb.OUTCOME_INCONCLUSIVE for row in deciding
    ):
        SubElement(runs, if_open, message=verdict.reason)
    yield runs
    for row in deciding:
        label, before, after, change, interval, _, _, margin, _ = comparisons.cells_of(row)
        words = f"{label}: {before} to {after}, {change} ({interval}); the margin is {margin}"
        case = _case(group, row.metric)
        if mark := marks.get(row.outcome):
            SubElement(case, mark, message=words, type=enum_word(pb.Outcome, row.outcome))
        SubElement(case, "system-out").text = words
        yield case


def _case(group: SubjectGroup, name: str) -> Element:
    return Element("testcase", classname=f"groningen.{group.name}", name=name)
