"""Where a container's flags go."""

import json

import pytest

from groningen.delivery import pods
from groningen.delivery.pods import PodForm
from groningen.v1.config_pb2 import KubernetesConfig
from groningen.v1.jvm_pb2 import ExperimentArgs

FLAGS = ["-Xms256m", "-XX:+AlwaysPreTouch"]
SECRET = "-Dpassword=hunter22"


@pytest.mark.parametrize(
    ("container", "field", "index"),
    [
        ({"command": ["java", SECRET, "-jar", "a.jar"]}, "command", 2),
        ({"command": ["/opt/bin/java", "-jar"], "args": ["a.jar", SECRET]}, "command", 1),
        ({"command": ["java"], "args": [SECRET, "-cp", "a.jar", "Main", "-v"]}, "args", 3),
        ({"args": ["java", "-jar", "$(JAR)", SECRET]}, "args", 1),
    ],
)
def test_on_a_command_line_flags_reach_no_other_jvm(container, field, index):
    form, words = PodForm(on_command_line=True), container[field]
    canarys = pods.with_flags(container, form, FLAGS)
    assert canarys == container | {field: [*words[:index], *FLAGS, *words[index:]]}

    profile = pods.place_in(container, form)
    profile.name, profile.index = "app", 1
    patch = pods.change_of(profile, ExperimentArgs(flags=FLAGS), KubernetesConfig()).patch
    path = f"/spec/template/spec/containers/1/{field}"
    assert json.loads(patch)[1:] == [
        {"op": "test", "path": f"{path}/{index}", "value": words[index]},
        {"op": "add", "path": f"{path}/{index}", "value": FLAGS[0]},
        {"op": "add", "path": f"{path}/{index + 1}", "value": FLAGS[1]},
    ]


@pytest.mark.parametrize(
    "container",
    [
        {},
        {"args": ["-jar", "a.jar"]},
        {"command": ["sh", "-c", "java -jar a.jar"]},
        {"command": ["java", "$(HEAP)", "-jar", "a.jar"]},
        {"command": ["java", "@options", "Main"]},
    ],
)
def test_a_command_whose_options_may_go_on_unseen_is_left_alone(container):
    assert not pods.shows_java_command(container)
