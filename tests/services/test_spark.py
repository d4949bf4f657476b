"""The Spark preset: its command lines, and real jobs in local mode and on a standalone master."""

import contextlib
import os
import subprocess
import zipfile
from pathlib import Path

import pytest

from groningen.delivery.forms import forms_of
from groningen.errors import InputError
from groningen.frameworks.presets import preset_for
from groningen.hotspot.archives import usage_flags
from groningen.services.executor.drivers.command.archives import Archives
from groningen.services.executor.drivers.command.driver import CommandDriver
from groningen.services.executor.drivers.command.parameters import present_settings
from groningen.v1.config_pb2 import CommandConfig
from groningen.v1.executor_pb2 import DryRunRequest, TrialSpec
from groningen.v1.jvm_pb2 import ExperimentArgs
from groningen.v1.runtime_pb2 import ClassArchive
from tests.conftest import unavailable
from tests.support.canaries import free_ports
from tests.support.processes import write_script
from tests.support.simulation import make_config
from tests.support.waiting import wait_until

HOME = Path(__file__).parents[2] / ".tools/spark/pyspark"
SPARK = preset_for(["spark-submit"])
DRIVER, EXECUTOR = "spark.driver.extraJavaOptions", "spark.executor.extraJavaOptions"
ARGS = ExperimentArgs(
    flags=["-XX:+UseSerialGC", "-Xmx600m", "-Xms64m"],
    parameters={"spark.sql.shuffle.partitions": "8"},
)


def test_settings_replace_the_owners_and_go_before_the_application():
    command = ["spark-submit", "-v", "--driver-memory=2g", "-c", "spark.a=1", "--conf=spark.b=x=y"]
    command += ["--conf", "spark.driver.memory=9g", "job.jar", "--conf", "spark.a=7"]
    present = SPARK.settings_in(command)
    assert [present[f"spark.{e}"] for e in ("a", "b", "driver.memory")] == ["1", "x=y", "2g"]
    assert SPARK.with_settings(command, {"spark.a": "2", "spark.driver.memory": "3g"}) == [
        *("spark-submit", "-v", "--conf=spark.b=x=y", "--conf", "spark.a=2"),
        *("--conf", "spark.driver.memory=3g", "job.jar", "--conf", "spark.a=7"),
    ]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_the_settings_file_is_read_as_spark_reads_it(ending, tmp_path):
    lines = [
        "# spark.master yarn",
        f"  {DRIVER}\t-Da=1 \\",
        "   -Db=c\\:d ",
        "spark.master = local[2]",
    ]
    (tmp_path / "own.conf").write_bytes(ending.join(lines).encode())
    args = ["spark-submit", "--properties-file", "own.conf", "job.jar"]
    present = present_settings(SPARK, CommandConfig(args=args, working_directory=str(tmp_path)))
    assert (present[DRIVER], present["spark.master"]) == ("-Da=1 -Db=c:d", "local[2]")


def test_the_usual_file_and_the_environment_count_beneath_a_named_file(tmp_path, monkeypatch):
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    monkeypatch.setenv("MASTER", "yarn")
    (tmp_path / "spark-defaults.conf").write_text(f"{DRIVER} -Dcity=M\\u00fcnchen\nspark.a 1")
    (tmp_path / "own.conf").write_text("spark.a 2")
    args = ["spark-submit", "--properties-file", "own.conf", "--load-spark-defaults", "job.jar"]
    present = present_settings(SPARK, CommandConfig(args=args, working_directory=str(tmp_path)))
    assert [present[e] for e in (DRIVER, "spark.a", "spark.master")] == [
        "-Dcity=München",
        "2",
        "yarn",
    ]


async def test_a_driver_on_another_host_is_refused(tmp_path):
    args = [write_script(tmp_path / "spark-submit", ""), "--deploy-mode", "cluster", "job.jar"]
    with pytest.raises(InputError, match="--deploy-mode client"):
        await CommandDriver(tmp_path).check(make_config(command={"args": args}))


async def test_the_drivers_settings_alone_name_the_class_archive(tmp_path, monkeypatch):
    async def built(*arguments):
        return ClassArchive(file=str(tmp_path / "a.jsa"), flags=usage_flags("a.jsa"))

    monkeypatch.setattr(Archives, "built", built)
    config = make_config(command={"args": ["spark-submit", "--master", "yarn", "job.jar"]})
    args = ExperimentArgs(flags=["-XX:+UseSerialGC"], uses_class_archive=True)
    answer = await CommandDriver(tmp_path).prepare_answer(DryRunRequest(config=config, args=args))
    assert answer.framework_settings == {
        DRIVER: "-XX:+UseSerialGC -XX:SharedArchiveFile=a.jsa -Xlog:cds=off",
        EXECUTOR: "-XX:+UseSerialGC",
    }


@pytest.fixture(scope="module")
def jar(javac, tmp_path_factory):
    if not HOME.exists():
        unavailable("Spark")
    folder, source = tmp_path_factory.mktemp("spark"), Path(__file__).parent / "spark/Report.java"
    options = ["--release", "17", "-proc:none", "-cp", f"{HOME}/jars/*", "-d", folder]
    subprocess.run([javac, *options, source], check=True)
    with zipfile.ZipFile(folder / "report.jar", "w") as file:
        file.write(folder / "Report.class", "Report.class")
    return str(folder / "report.jar")


@contextlib.contextmanager
def standalone(folder):
    """Starts a master and a worker, and gives the master's URL."""
    port, log = free_ports(1), folder / "cluster.log"
    url, common = f"spark://127.0.0.1:{port}", ["--host", "127.0.0.1", "--webui-port", "0"]
    parts = {
        "master.Master": ["--port", str(port)],
        "worker.Worker": ["--cores", "1", "--memory", "1g", "--work-dir", folder / "work", url],
    }
    with contextlib.ExitStack() as stack, log.open("w") as output:
        for (name, options), line in zip(
            parts.items(), ("ALIVE", "Successfully registered"), strict=True
        ):
            command = [
                HOME / "bin/spark-class",
                f"org.apache.spark.deploy.{name}",
                *common,
                *options,
            ]
            environment = os.environ | {"SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1"}
            process = stack.enter_context(subprocess.Popen(command, stderr=output, env=environment))
            stack.callback(process.terminate)
            wait_until(lambda line=line: line in log.read_text())
        yield url


@pytest.mark.slow
@pytest.mark.parametrize("is_local", [True, False])
async def test_an_arm_reaches_the_jvms_beside_the_owners_options(
    is_local, jar, java_of, tmp_path, monkeypatch
):
    variables = {"SPARK_HOME": HOME, "SPARK_CONF_DIR": tmp_path, "SPARK_LOCAL_IP": "127.0.0.1"}
    for name, value in (variables | {"JAVA_HOME": Path(java_of(17)).parents[1]}).items():
        monkeypatch.setenv(name, str(value))
    own = f"{DRIVER} -Down=driver\n{EXECUTOR} -Down=executor\nspark.ui.enabled false\n"
    (tmp_path / "spark-defaults.conf").write_text(own)
    driver = CommandDriver(tmp_path)
    with contextlib.nullcontext("local[1]") if is_local else standalone(tmp_path) as master:
        command = [f"{HOME}/bin/spark-submit", "--master", master, "--driver-memory", "2g"]
        command += ["--name", "report", "--class", "Report", jar]
        config = make_config(command={"args": command, "working_directory": str(tmp_path)})
        profile = {"main": "org.apache.spark.deploy.SparkSubmit", "unified_logging": True}
        subject = await driver.start(TrialSpec(config=config, args=ARGS, profile=profile), print)
        try:
            assert await subject.wait(200)
        finally:
            await subject.restore()
    execution = subject.collect()
    assert (execution.exit_status, [run.tuned for run in execution.runs]) == (0, [True])
    of_driver, of_executor = ({*(tmp_path / e).read_text().split()} for e in ("driver", "executor"))
    assert {*ARGS.flags, "-Down=driver", "partitions=8"} < of_driver
    if not is_local:
        assert {"-XX:+UseSerialGC", "-Xmx1024M", "-Down=executor", "partitions=8"} < of_executor
        assert not any(each.startswith(("-Xms", "-Xlog")) for each in of_executor)

    verdict = await driver.prepare_answer(DryRunRequest(config=config, args=ARGS))
    verdict.tested.command[:] = command
    assert forms_of(verdict, ARGS.flags)[1].text.split(" \\\n") == [
        f"--conf '{DRIVER}=-Down=driver -XX:+UseSerialGC -Xms64m'",
        "--conf spark.driver.memory=600m",
        *[f"--conf '{EXECUTOR}=-Down=executor -XX:+UseSerialGC'"] * (not is_local),
        "--conf spark.sql.shuffle.partitions=8",
    ]
