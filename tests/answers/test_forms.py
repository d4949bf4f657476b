"""Each form of a verdict's flags, when pasted, starts a JVM with the settings that a trial had."""

import os
import re
import shlex
import subprocess
import zipfile
from pathlib import Path

import pytest

from groningen.delivery.forms import Kind, forms_of, single_variable
from groningen.delivery.launch import flag_location, is_in_environment, on_command_line, with_flags
from groningen.delivery.wrapper import through_wrapper
from groningen.hotspot.collectors import switches_off
from groningen.hotspot.instrumentation import to_files
from groningen.hotspot.probing.vm_log import read_vm_log
from groningen.v1.jvm_pb2 import JvmProfile
from groningen.v1.launch_pb2 import INJECTION_WRAPPER
from groningen.v1.verdict_pb2 import Verdict
from tests.support.processes import write_script

SERIAL = ["-XX:+UseSerialGC", "-Xms16m", "-XX:MaxNewSize=8m"]
G1 = ["-XX:+UseG1GC", "-Xms16m", "-XX:NewRatio=6"]
OWN = ["-XX:+UseParallelGC", "-Xms64m"]
# It shows in the table of flags, and so stands for what else a variable holds.
MARK = "-XX:ErrorFile=owners"
SHOWN = re.compile(r"(Use\w+GC|\w*(?:Heap|New)Size|NewRatio|ErrorFile) +:?= (\S*)")


def jvm_of(command, environment, cwd):
    result = subprocess.run(
        command, env=environment, cwd=cwd, capture_output=True, text=True, check=True
    )
    return dict(SHOWN.findall(result.stdout))


@pytest.mark.parametrize(
    "version", [17, *(pytest.param(e, marks=pytest.mark.slow) for e in (8, 25))]
)
@pytest.mark.parametrize("flags", [SERIAL, G1], ids=["serial", "g1"])
@pytest.mark.parametrize(
    "place", ["nowhere", "command", "script", "JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS"]
)
def test_every_form_gives_the_jvm_of_the_trial(version, flags, place, java_of, job, tmp_path):
    own = [] if place == "nowhere" else OWN
    is_variable = place.endswith("OPTIONS")
    line = [java_of(version), "-XX:+PrintFlagsFinal", *([] if is_variable else own), *job, "0", "0"]
    environment = os.environ | {"JAVA_TOOL_OPTIONS": MARK}
    environment |= {place: " ".join([MARK, *own])} if is_variable else {}
    command = [write_script(tmp_path / "start.sh", shlex.join(line))] if place == "script" else line
    flags = [*switches_off(own, flags), *flags]
    profile = JvmProfile(has_overriding_options=place == "_JAVA_OPTIONS")
    tested = {"command": command, "java_version": "1.8" if version == 8 else str(version)}
    verdict = Verdict(flag_location=flag_location(profile), tested=tested | {"baseline_flags": own})
    trial = jvm_of(
        *with_flags(command, environment, [], flags, is_in_environment(profile)), tmp_path
    )
    assert (trial["InitialHeapSize"], trial["ErrorFile"]) == (str(16 << 20), "owners")

    forms = forms_of(verdict, flags)
    assert forms
    if version == 8 and place == "script" and "-XX:+UseG1GC" in flags:
        # The dry run refuses these, as no variable gives them to JDK 8's G1.
        assert trial != jvm_of(on_command_line(line, flags), environment, tmp_path)
        return
    for form in forms:
        pasted = ["sh", "-c", form.text]
        if form.kind == Kind.FLAGS:
            pasted = on_command_line(line, shlex.split(form.text))
        elif form.kind == Kind.ARGUMENT_FILE:
            (tmp_path / "gc.args").write_text(form.text)
            pasted = on_command_line(line, ["@gc.args"])
        assert jvm_of(pasted, environment, tmp_path) == trial, form


def test_no_variable_is_offered_for_a_script_that_one_disturbs():
    verdict = Verdict(tested={"command": ["./start.sh"], "injection": INJECTION_WRAPPER})
    assert [form.kind for form in forms_of(verdict, SERIAL)] == [Kind.FLAGS, Kind.ARGUMENT_FILE]


@pytest.mark.parametrize(
    ("command", "in_use", "name"),
    [
        ("java Job", [], "JDK_JAVA_OPTIONS"),
        ("java Job", ["JDK_JAVA_OPTIONS"], "JAVA_TOOL_OPTIONS"),
        ("./start.sh", ["JAVA_TOOL_OPTIONS"], "_JAVA_OPTIONS"),
        ("./start.sh", ["_JAVA_OPTIONS"], ""),
    ],
)
def test_a_plain_assignment_overwrites_no_variable_of_the_owners(command, in_use, name):
    verdict = Verdict(tested={"command": command.split(), "option_variables": in_use})
    assert single_variable(verdict, SERIAL) == name


@pytest.mark.parametrize(
    "java_in_script",
    ["java", '"$JAVA_HOME/bin/java"', '"$(dirname "$(readlink -f "$(command -v java)")")/java"'],
)
def test_the_wrapper_adds_flags_last_and_spares_a_version_check(
    java_in_script, java, job, tmp_path
):
    home = Path(java).parent.parent
    environment = os.environ | {"JAVA_HOME": str(home), "PATH": f"{home}/bin:{os.defpath}"}
    wrapped = through_wrapper(environment, ["-Xms16m", "-XX:+PrintFlagsFinal"], tmp_path / "a b")
    version = ["sh", "-c", f"{java_in_script} -version 2>&1"]
    assert subprocess.check_output(version, env=wrapped) == subprocess.check_output(
        version, env=environment
    )
    line = f'test -f "$JAVA_HOME/release" && {java_in_script} {shlex.join(job[:2])} -Xms64m Job 0 0'
    with zipfile.ZipFile(tmp_path / "job.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", "Main-Class: Job\n")
        jar.write(Path(job[1], "Job.class"), "Job.class")
    late = f"{java_in_script} -jar -Xms64m job.jar 0 0"
    assert jvm_of(["sh", "-c", late], wrapped, tmp_path)["InitialHeapSize"] == str(16 << 20)
    assert jvm_of(["sh", "-c", line], wrapped, tmp_path)["InitialHeapSize"] == str(16 << 20)


@pytest.mark.parametrize("version", [8, 17, 25])
def test_text_inside_a_value_is_not_taken_for_a_flag(version, java_of, job, tmp_path):
    ours = to_files(tmp_path, None)
    texts = [
        "-Dchild.opts=-ea -Xmx9g -XX:+UseZGC <&>",
        "-XX:OnError=java -Xms7g Report",
        "-Dtwo=a\n -Xmn3g",
    ]
    subprocess.run([java_of(version), *texts, "-Xmx64m", *ours, *job, "0", "0"], check=True)
    (log,) = tmp_path.glob("vm-*.log")
    assert read_vm_log(log, ours, []).run.flags == ["-Xmx64m"]
