"""The images that the cluster starts with: the pause container's, and three with a JRE."""

import re
import shutil
import tempfile
from pathlib import Path

from tests.support import jdks
from tests.system.harness.cache import cached
from tests.system.harness.commands import FixtureError, run
from tests.system.harness.image_archive import add_scratch_folder, write_image
from tests.system.harness.node import PAUSE_IMAGE
from tests.system.harness.paths import DEBIAN, PROJECT, TOOLS

_PAUSE_SOURCE = Path(__file__).with_name("pause.c")
_MODULES = "java.base,java.management,jdk.httpserver,jdk.jcmd,jdk.management,jdk.unsupported"


def archives() -> list[Path]:
    sources = [Path(__file__), _PAUSE_SOURCE, *_java_sources()]
    folder = cached(TOOLS / "pod-images", [each.read_text() for each in sources], _build)
    return sorted(folder.glob("*.tar"))


def _build(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        pause, jre, shell = (Path(scratch, name) for name in ("pause", "jre", "shell"))
        pause.mkdir()
        run("gcc", "-static", "-Os", "-s", "-o", pause / "pause", _PAUSE_SOURCE)
        _lay_out_jre(jre)
        _lay_out_shell(shell)
        write_image(folder / "pause.tar", PAUSE_IMAGE, [pause], Entrypoint=["/pause"])
        for name, layers, variables in [
            ("jre", [jre], []),
            ("jre-sh", [jre, shell], []),
            ("jre-options", [jre, shell], ["_JAVA_OPTIONS=-Da=1", "JAVA_TOOL_OPTIONS=-Db=2"]),
        ]:
            write_image(
                folder / f"{name}.tar",
                f"localhost/{name}:17",
                layers,
                Env=["PATH=/opt/java/bin:/bin", *variables],
                WorkingDir="/app",
                Cmd=["java", "-version"],
            )


def _lay_out_jre(root: Path) -> None:
    if 17 not in jdks.homes():
        raise FixtureError("the system tests need JDK 17")
    jdk, jre = jdks.homes()[17] / "bin", root / "opt/java"
    run(jdk / "jlink", f"--add-modules={_MODULES}", "--no-header-files", f"--output={jre}")
    run(jdk / "javac", "-nowarn", "-d", root / "app", *_java_sources())
    linked = run("ldd", jre / "bin/java", *jre.rglob("*.so"))
    for library in set(re.findall(r"\s(/\S+) \(0x", linked)):
        if not Path(library).is_relative_to(root):
            run("cp", "--dereference", "--parents", library, root)
    (root / "etc").mkdir()
    (root / "etc/passwd").write_text("root:x:0:0::/:\napp:x:1000:1000::/app:\n")
    add_scratch_folder(root)


def _lay_out_shell(root: Path) -> None:
    (root / "bin").mkdir(parents=True)
    busybox = shutil.copy(DEBIAN / "bin/busybox", root / "bin")
    for applet in set(run(busybox, "--list").split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")


def _java_sources() -> list[Path]:
    return sorted((PROJECT / "tests/support").glob("*.java"))
