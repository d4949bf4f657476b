import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from groningen.store import open_store
from tests.support import jdks
from tests.support.disk import mounted_disk
from tests.support.redis_server import RedisServer
from tests.support.site import simulated_site


def unavailable(what):
    """A developer's machine may lack a part; CI may not."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


@pytest.fixture(scope="session")
def java_of():
    """The `java` of a major version."""

    def find(version):
        if version not in jdks.homes():
            unavailable(f"JDK {version}")
        return str(jdks.homes()[version] / "bin/java")

    return find


@pytest.fixture(scope="session")
def java():
    """For tests that any current JDK serves."""
    return str(jdks.homes()[min(v for v in jdks.homes() if v >= 17)] / "bin/java")


@pytest.fixture(scope="session")
def javac():
    compilers = [home / "bin/javac" for version, home in jdks.homes().items() if version > 8]
    return next(filter(Path.exists, compilers), None) or unavailable("javac")


@pytest.fixture(scope="session")
def classes(javac, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    sources = (Path(__file__).parent / "support").glob("*.java")
    subprocess.run([javac, "--release", "8", "-nowarn", "-d", folder, *sources], check=True)
    return str(folder)


@pytest.fixture(scope="session")
def job(classes):
    """The arguments that run support/Job.java, up to its own."""
    return ["-cp", classes, "Job"]


@pytest.fixture(scope="session")
def server(classes):
    """The arguments that run support/Server.java, up to its port."""
    return ["-cp", classes, "Server"]


@pytest.fixture(scope="session")
def wrk():
    return shutil.which("wrk") or unavailable("wrk")


@pytest.fixture(scope="session")
def chromium():
    return shutil.which("chromium") or unavailable("chromium")


@pytest.fixture(scope="session")
def axe():
    """The script of axe-core."""
    file = Path(__file__).parent.parent / ".tools/axe/node_modules/axe-core/axe.min.js"
    return file.read_text() if file.exists() else unavailable("axe-core")


@pytest.fixture(scope="session")
def grpcurl():
    installed = Path(__file__).parent.parent / ".tools/grpcurl/bin"
    return (
        shutil.which("grpcurl") or shutil.which("grpcurl", path=installed) or unavailable("grpcurl")
    )


@pytest.fixture(scope="session")
def k6():
    installed = Path(__file__).parent.parent / ".tools/k6/bin"
    return shutil.which("k6") or shutil.which("k6", path=installed) or unavailable("k6")


@pytest.fixture
def small_disk(tmp_path):
    """A file system of 8 MiB."""
    with contextlib.ExitStack() as stack:
        try:
            disk = stack.enter_context(mounted_disk(tmp_path / "disk", "8m"))
        except subprocess.CalledProcessError:
            unavailable("the right to mount")
        yield disk


@pytest.fixture
def redis_url():
    """Of a server that no other test uses."""
    with RedisServer() as server:
        yield server.url


@pytest.fixture
async def store(redis_url):
    async with open_store(redis_url) as opened:
        yield opened


@pytest.fixture
async def site(redis_url, tmp_path):
    async with simulated_site(redis_url, tmp_path) as running:
        yield running
