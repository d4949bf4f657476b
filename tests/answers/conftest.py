import os
import shutil
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="session")
def compiled(java, tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    javac = Path(java).with_name("javac")
    subprocess.run([javac, "-nowarn", "-d", folder, *PROGRAMS.glob("*.java")], check=True)
    for script in PROGRAMS.glob("*.sh"):
        Path(shutil.copy(script, folder)).chmod(0o755)
    return folder


@pytest.fixture
def folder(compiled, java, tmp_path, monkeypatch):
    """A folder that holds the programs, with their `java` first on the PATH."""
    monkeypatch.setenv("PATH", f"{Path(java).parent}{os.pathsep}{os.environ['PATH']}")
    return Path(shutil.copytree(compiled, tmp_path / "programs"))
