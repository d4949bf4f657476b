"""A workload that applies each of a watch's patches, or only some."""

import json

import pytest

from groningen.delivery import pods
from groningen.delivery.outlines import outline_of
from groningen.delivery.pods import PodForm
from groningen.formatting.pasting import recommended_forms
from groningen.services.console.control.watches.upgrading import upgraded
from groningen.services.executor.drivers.kubernetes.workload import resources_of
from groningen.sizes import MIB
from groningen.v1.container_pb2 import PATCH_TYPE_JSON
from groningen.v1.jvm_pb2 import ExperimentArgs
from tests.support.patching import patched
from tests.support.watch_bench import LARGE, SMALL, WORKLOAD, Bench, compared, failed, seen, tuned

SECRET = "-Dpassword=hunter22"
NAME = "_JAVA_OPTIONS"
OTHER = {"name": "TOKEN", "value": SECRET}
ON_LINE, INHERITING = PodForm(on_command_line=True), PodForm(inherits_options=True)
CONTAINERS = [
    ({"command": ["java", SECRET, "-jar", "a.jar"]}, ON_LINE),
    ({"command": ["java"], "args": [*SMALL, "-cp", "a.jar", "Main", SECRET]}, ON_LINE),
    ({}, PodForm()),
    ({"env": [OTHER]}, INHERITING),
    ({"env": [{"name": NAME, "value": ""}]}, PodForm()),
    ({"env": [OTHER, {"name": NAME, "value": "-Xmx1g"}]}, INHERITING),
    ({"env": [{"name": NAME, "value": SECRET}, OTHER]}, INHERITING),
    (
        {"env": [{"name": NAME, "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}]},
        PodForm(),
    ),
]


class Deployment:
    def __init__(self, fields, form):
        resources = {"limits": {"memory": "1000000000"}, "requests": {"cpu": "500m"}}
        self.own = {"name": "app", "image": "web:1", "env": [], "resources": resources} | fields
        containers = [{"name": "proxy", "image": "proxy"}, self.own]
        self.manifest = {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "web"},
            "spec": {"template": {"spec": {"containers": containers}}},
        }
        self.form = form
        self.bench = Bench(self.inspection(), pipeline=WORKLOAD, retune_schedule="0 0 * * *")

    @property
    def container(self):
        return {"env": []} | self.manifest["spec"]["template"]["spec"]["containers"][1]

    def inspection(self):
        inspection, container = seen(image="web:1"), self.container
        inspection.found.container.CopyFrom(outline_of(container, 1, resources_of(container), []))
        return inspection

    def tuned(self, flags, **resources):
        profile = pods.place_in(self.container, self.form)
        profile.workload, profile.name, profile.index = WORKLOAD.kubernetes.workload, "app", 1
        profile.resources.CopyFrom(resources_of(self.container))
        args, report = ExperimentArgs(flags=flags, resources=resources), tuned(flags)
        report.verdict.workload_change.CopyFrom(pods.change_of(profile, args, WORKLOAD.kubernetes))
        report.verdict.tested.container.CopyFrom(profile)
        return report

    def apply(self):
        shown = self.bench.recommendation
        assert "hunter22" not in f"{shown}{self.bench.record}"
        assert shown.kubernetes_patch.startswith("[") == (shown.patch_type == PATCH_TYPE_JSON)
        self.manifest = patched(self.manifest, shown.kubernetes_patch)
        self.bench.see(self.inspection())
        return self.container


@pytest.mark.parametrize(("fields", "form"), CONTAINERS)
def test_a_patch_undoes_the_last_whether_flags_are_withheld_or_replaced(fields, form):
    web = Deployment(fields, form)
    bench, first = (
        web.bench,
        web.tuned(SMALL, memory_limit_bytes=200 * MIB, cpu_limit_millicores=900),
    )
    as_confirmed = patched(web.manifest, first.verdict.workload_change.patch)
    assert web.apply() == web.own
    bench.end("tune", first)
    assert web.apply() != web.own and web.apply() and web.manifest == as_confirmed

    patch_type = bench.recommendation.patch_type
    undoing = bench.announce("v2").recommendation
    assert undoing.patch_type == patch_type and recommended_forms(undoing, WORKLOAD)
    assert web.apply() == web.own
    assert not json.loads(bench.recommendation.kubernetes_patch)
    bench.end("default", compared())
    assert web.apply() and web.manifest == as_confirmed

    bench.wait(days=1).end("default", compared())
    bench.end("tune", web.tuned(["-Xmx96m"], memory_limit_bytes=300 * MIB)).end(
        "runoff", compared()
    )
    moved = pods.with_flags(web.own, form, [SMALL[0], "-Xmx96m"])
    moved["resources"]["limits"] = {"memory": "300Mi", "cpu": "900m"}
    assert web.apply() == moved
    bench.announce("v3").end("earlier", failed("after"))
    assert web.apply() == web.own


@pytest.mark.parametrize(("fields", "form"), CONTAINERS)
def test_a_workload_that_missed_a_patch_is_still_put_right(fields, form):
    web = Deployment(fields, form)
    web.bench.end("tune", web.tuned(SMALL, memory_limit_bytes=200 * MIB))
    web.apply()
    web.bench.announce("v2").end("default", compared(gain=-0.1)).end("tune", web.tuned(LARGE))
    web.bench.announce("v3")
    assert web.apply() == web.own


def test_the_flags_of_a_record_from_before_edits_can_be_undone():
    web = Deployment({"env": [OTHER]}, INHERITING)
    web.bench.end("tune", web.tuned(SMALL, memory_limit_bytes=200 * MIB))
    web.apply()
    for field in ("edits", "is_upgraded"):
        web.bench.record.ClearField(field)
    upgraded(web.bench.record)
    web.bench.announce("v2")
    assert web.apply() == web.own


def test_a_search_starts_over_if_its_baseline_is_patched():
    web = Deployment({}, PodForm())
    web.bench.end("tune", web.tuned(SMALL))
    web.apply()
    web.bench.announce("v2").end("default", failed("after"))
    web.apply()
    assert (web.bench.watch_run.number, web.bench.running) == (3, "tune")


def test_our_patch_in_a_jvms_own_spelling_is_no_flag_of_the_releases():
    web = Deployment({}, PodForm())
    web.bench.end("tune", web.tuned(SMALL))
    web.apply()
    shown = {"baseline_flags": ["-XX:MaxHeapSize=67108864", SMALL[0]]}
    assert web.bench.announce("v2").end("default", compared(tested=shown)).recommendation.flags


def test_flags_among_words_that_may_be_secret_are_left_to_the_owner():
    web = Deployment({}, PodForm())
    web.bench.end("tune", web.tuned(SMALL))
    web.apply()["env"][0]["value"] += f" {SECRET}"
    shown = web.bench.see(web.inspection()).announce("v2").recommendation
    assert shown.kubernetes_patch == "{}" and "edit the workload by hand" in shown.warning
