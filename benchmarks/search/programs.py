"""Real programs to tune. Three are Debian's: libh2-java, librhino-java and libsaxonhe-java."""

import re
import zipfile
from pathlib import Path

from tests.support import jdks

INPUTS = Path(__file__).parent / "inputs"
JARS = Path("/usr/share/java")


def _java(version):
    return str(jdks.homes()[version] / "bin/java")


def _scaled(name, folder, size, *counts):
    """Write a copy of an input in which these counts are multiplied, and return its path."""
    pattern = rf"\b({'|'.join(map(str, counts))})\b"
    path = Path(folder, name)
    path.write_text(re.sub(pattern, lambda n: str(size * int(n[0])), (INPUTS / name).read_text()))
    return str(path)


def h2(folder, size=1):
    """A database."""
    script = _scaled("orders.sql", folder, size, 5000, 30000)
    tool = ["-cp", f"{JARS}/h2.jar", "org.h2.tools.RunScript"]
    return [_java(17), *tool, "-url", "jdbc:h2:mem:t", "-script", script, "-showResults"]


def javac(folder, size=1):
    """A compiler, on the JDK's own java.util.logging and on renamed copies of it."""
    with zipfile.ZipFile(jdks.homes()[25] / "lib/src.zip") as archive:
        folders = ("java.logging/java/", "java.logging/sun/util/logging/internal/")
        texts = {n: archive.read(n).decode() for n in archive.namelist() if n.startswith(folders)}
    packages, sources = re.compile(r"java.util.logging|sun.util.logging.internal"), []
    for suffix in ["", *range(1, size)]:
        renamed = rf"\g<0>{suffix}"
        for name, text in texts.items():
            path = Path(folder, packages.sub(renamed, name))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(packages.sub(renamed, text))
            sources.append(str(path))
    compiler = ["-m", "jdk.compiler/com.sun.tools.javac.Main", "-proc:none", "-nowarn"]
    module = ["--patch-module", f"java.logging={folder}/java.logging"]
    return [_java(25), *compiler, "-d", f"{folder}/output", *module, *sources]


def rhino(folder, size=1):
    """A JavaScript engine, with a large live set."""
    script = _scaled("customers.js", folder, size, 500000)
    return [_java(25), "-jar", f"{JARS}/js.jar", "-opt", "9", script]


def saxon(folder, size=1):
    """An XML transformer."""
    sheet = _scaled("orders.xsl", folder, size, 120000, 5000)
    tool = ["-cp", f"{JARS}/Saxon-HE.jar", "net.sf.saxon.Transform"]
    return [_java(21), *tool, f"-xsl:{sheet}", "-it", f"-o:{folder}/output/report.xml"]


# Each takes a scratch folder, and gives the command. It writes any files to `output` there.
PROGRAMS = {each.__name__: each for each in (h2, javac, rhino, saxon)}
# No decision about the search may rest on this one.
HELD_OUT = "saxon"
